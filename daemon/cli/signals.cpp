#include "daemon/cli/signals.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <thread>

namespace spectrad {
namespace {

sigset_t held_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, restart_signal}) ::sigaddset(&signals, number);
  return signals;
}

}  // namespace

void hold_signals() {
  const sigset_t signals = held_signals();
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A closed pipe or a file at its size limit is then an error of the write, which is handled.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void stop_at_end_of_input() {
  std::thread([] {
    for (std::array<char, 256> ignored{};
         ::read(STDIN_FILENO, ignored.data(), ignored.size()) > 0;) {
    }
    ::kill(::getpid(), SIGTERM);
  }).detach();
}

bool is_told_to_stop() {
  sigset_t pending;
  ::sigpending(&pending);
  return std::ranges::any_of(std::array{SIGINT, SIGTERM, restart_signal},
                             [&](int number) { return ::sigismember(&pending, number) == 1; });
}

std::optional<int> wait_for_signal(Duration timeout) {
  const sigset_t signals = held_signals();
  const auto seconds = std::chrono::floor<std::chrono::seconds>(timeout);
  const timespec limit{seconds.count(), std::chrono::nanoseconds(timeout - seconds).count()};
  const int number = ::sigtimedwait(&signals, nullptr, &limit);
  return number > 0 ? std::optional(number) : std::nullopt;
}

}  // namespace spectrad
