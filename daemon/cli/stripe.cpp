#include "daemon/cli/stripe.hpp"

#include <sys/socket.h>

#include <array>

namespace spectrad {

using namespace std::chrono_literals;

Stripe::Stripe(Client client, const Client& main)
    : client_(std::move(client)),
      main_(main),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Stripe::send(Message message) {
  constexpr std::size_t most_waiting = 4;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return failure_ || waiting_.size() < most_waiting; });
  if (failure_) throw ConnectionError(*failure_);
  waiting_.push_back(std::move(message));
  changed_.notify_all();
}

std::size_t Stripe::backlog() const {
  const std::scoped_lock lock(mutex_);
  return waiting_.size();
}

void Stripe::run(const std::stop_token& stop) try {
  const std::stop_callback unblock(stop, [this] { ::shutdown(client_.descriptor(), SHUT_RDWR); });
  while (!stop.stop_requested()) {
    // The main connection has the same acks, but only reading them shows that this one is alive.
    for (std::array<std::byte, 16 * KiB> acks; client_.hears_within(0ms);) {
      if (client_.receive(acks) == 0) throw ConnectionError("the daemon closed a connection");
    }
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, stop, 50ms, [this] { return !waiting_.empty(); })) continue;
    const Message message = std::move(waiting_.front());
    waiting_.pop_front();
    changed_.notify_all();
    lock.unlock();
    client_.send(std::as_bytes(std::span(message.line)));
    client_.send(message.payload);
  }
} catch (const ConnectionError& error) {
  if (!stop.stop_requested()) ::shutdown(main_.descriptor(), SHUT_RDWR);
  const std::scoped_lock lock(mutex_);
  failure_ = error.what();
  changed_.notify_all();
}

}  // namespace spectrad
