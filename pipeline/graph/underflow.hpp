// Which values count as underflows. Kernels take it by value.
#pragma once

#include "pipeline/base/basics.hpp"

namespace spectrad {

// A row is one channel of one frame or result, and the size of a complex value is that of its
// larger part.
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

}  // namespace spectrad
