// The steady time in which deadlines and durations are kept.
#pragma once

#include <chrono>

namespace spectrad {

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = Clock::duration;
using Seconds = std::chrono::duration<double>;

constexpr Instant never = Instant::max();

// Waking a thread on an idle core can take 100 us, in a virtual machine. So when tasks come at
// least this far apart, the threads that wait for one stay awake, for at most `eager_wait`.
constexpr Duration light_load_pause = std::chrono::milliseconds(2);
constexpr Duration eager_wait = std::chrono::microseconds(600);

constexpr Duration to_duration(Seconds seconds) {
  return std::chrono::duration_cast<Duration>(seconds);
}

}  // namespace spectrad
