// Keeps a thread trying the broker, and keeps what is wrong for the health and the log.
#pragma once

#include <thread>
#include <utility>

#include "daemon/io/nats/broker.hpp"
#include "daemon/log/log.hpp"

namespace spectrad::nats {

class Retrier {
 public:
  Retrier(std::string owner, const BrokerConfig& broker)
      : owner_(std::move(owner)), broker_(broker.text()) {}

  // False, after a pause, if it has met with trouble.
  template <class Step>
  bool attempt(Step step) {
    try {
      step();
      timeout_ = least_timeout;
      note({});
      return true;
    } catch (const Trouble& trouble) {
      note(fmt::format("broker {}: {}", broker_, trouble.what()));
      if (Clock::now() - tried_at_ >= timeout_)
        timeout_ = std::min<Duration>(2 * timeout_, most_timeout);
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      return false;
    }
  }

  // For storing a message. It grows while they time out, as a large one does on a slow link.
  Duration timeout() {
    tried_at_ = Clock::now();
    return timeout_;
  }

  // For any thread.
  std::string problem() const {
    const std::scoped_lock lock(mutex_);
    return problem_;
  }

 private:
  static constexpr Duration least_timeout = std::chrono::seconds(2);
  static constexpr Duration most_timeout = std::chrono::seconds(8);

  void note(const std::string& problem) {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(problem_, problem) == problem) return;
    problem.empty() ? recoveries_("{}: broker {} works again", owner_, broker_)
                    : troubles_("{}: {}; trying again", owner_, problem);
  }

  const std::string owner_;
  const std::string broker_;
  Duration timeout_ = least_timeout;
  Instant tried_at_ = never;
  mutable std::mutex mutex_;
  std::string problem_;
  log::Throttle troubles_{log::Level::warning};
  log::Throttle recoveries_{log::Level::info};
};

}  // namespace spectrad::nats
