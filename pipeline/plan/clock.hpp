// The steady time in which deadlines and durations are kept.
#pragma once

#include <chrono>

namespace spectrad {

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = Clock::duration;
using Seconds = std::chrono::duration<double>;

constexpr Instant never = Instant::max();

constexpr Duration to_duration(Seconds seconds) {
  return std::chrono::duration_cast<Duration>(seconds);
}

}  // namespace spectrad
