// A clock that stands still while the daemon does.
//
// When a virtual machine, a container or a process group is paused, its workers are too. Their
// deadlines run on this clock, so that they are not all found overdue when it goes on.
#pragma once

#include <algorithm>

#include "pipeline/base/clock.hpp"

namespace spectrad {

class AwakeClock {
 public:
  Instant read(Instant real) {
    if (real > due_) {
      missed_ += real - due_;
      due_ = real;
    }
    return real - missed_;
  }

  // Time that passes after the moment `awake` without a new appointment is not counted. Returns
  // that moment by the real clock.
  Instant appoint(Instant awake) {
    constexpr auto slack = std::chrono::milliseconds(5);
    const Instant real = awake == never ? never : awake + missed_;
    due_ = real == never ? never : real + slack;
    return real;
  }

 private:
  Duration missed_{};
  Instant due_ = never;
};

}  // namespace spectrad
