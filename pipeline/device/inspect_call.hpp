// The arguments of an inspection, which counts the values that are out of range in a batch. A
// kernel takes them by value.
#pragma once

#include "pipeline/device/sweep_call.hpp"

namespace spectrad {

// Which values count as underflows. A row is one channel of one frame or result, and the size of a
// complex value is that of its larger part.
struct Underflow {
  double below = 0;  // A value counts if it is smaller than this, and not 0.
  // Nothing counts in a row that has a value this large: beside it, the small ones are only noise.
  double unless_any = 0;

  bool is_possible() const { return below > 0; }

  // The same limits for stored numbers that are yet to be multiplied by `gain`.
  SPECTRAD_HOST_DEVICE Underflow before(double gain) const {
    if (gain == 0) return {};
    const double size = gain < 0 ? -gain : gain;
    return {below / size, unless_any / size};
  }
};

struct InspectCall {
  Source source;
  Count frames = 0;
  Count channels = 0;
  Count elements = 0;  // In each row.
  Underflow underflow;
  bool counts_overflows = false;
  RangeFaults* faults = nullptr;  // The counts are added to these.
};

}  // namespace spectrad
