// What the planning half of `zoom` tells its kernels.
#pragma once

#include "pipeline/base/basics.hpp"

namespace spectrad {

// The routine's arguments. `Routine::downconverts` defines what it computes.
struct Zoom {
  static constexpr int taps = 56;  // The filter is so many times `decimate` long.

  // The routine's tables: the filter, and each band's step as its low and its high 32 bits.
  static constexpr int filter_table = 0;
  static constexpr int step_table = 1;

  Count decimate = 1;
  Count bands = 1;

  Count samples_for(Count values) const { return (values - 1 + taps) * decimate; }

  // On the CPU, the samples for so many values are mixed at a time, into the routine's scratch.
  Count values_at_once() const { return taps / 2 > 4096 / decimate ? taps / 2 : 4096 / decimate; }
};

}  // namespace spectrad
