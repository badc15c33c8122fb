// Counts the times that samples or results were discarded on their way to or from a broker, and
// keeps the last reason for the health check. Any thread may call it.
#pragma once

#include <mutex>
#include <string>

#include "daemon/log/log.hpp"
#include "pipeline/plan/basics.hpp"
#include "pipeline/plan/clock.hpp"

namespace spectrad::nats {

class Discards {
 public:
  // What an input passes to its successor in a reload.
  struct Record {
    Count count = 0;
    std::string reason;
    Instant reported_until;
  };

  explicit Discards(std::string owner) : owner_(std::move(owner)) {}

  // Counts one, and logs the reason.
  void note(const std::string& reason) {
    const std::scoped_lock lock(mutex_);
    record_ = {record_.count + 1, reason, Clock::now() + reported_for};
    warnings_("{}: {}", owner_, reason);
  }

  // The last reason while it is recent, and otherwise empty.
  std::string problem() const {
    const Record last = record();
    return Clock::now() < last.reported_until ? last.reason : "";
  }

  Record record() const {
    const std::scoped_lock lock(mutex_);
    return record_;
  }

  void count_on_from(const Record& earlier) {
    const std::scoped_lock lock(mutex_);
    record_ = earlier;
  }

 private:
  static constexpr std::chrono::seconds reported_for{15};  // Long enough for a poller to see it.

  const std::string owner_;
  mutable std::mutex mutex_;
  Record record_;
  log::Throttle warnings_{log::Level::warning};
};

// Joins those that are not empty, so that one problem does not hide another.
inline std::string join_problems(std::initializer_list<std::string> problems) {
  std::string all;
  for (const std::string& problem : problems)
    all += (all.empty() || problem.empty() ? "" : "; ") + problem;
  return all;
}

}  // namespace spectrad::nats
