// What a device runs: passes over memory, each a sweep and perhaps a transform.
#pragma once

#include <vector>

#include "pipeline/plan/limits.hpp"

namespace spectrad {

enum class Precision : std::uint8_t { single, dual };

constexpr Count real_bytes(Precision precision) {
  return precision == Precision::single ? 4 : 8;
}

// Where the elements along one axis of a sweep's output lie in its source.
struct ViewAxis {
  Count size = 1;
  Count stride = 0;
  Count start = 0;
  Count period = 1;  // The source's size along this axis, at which the view wraps round.

  SPECTRAD_HOST_DEVICE Count source_index(Count index) const {
    const Count shifted = start + index;
    return shifted < period ? shifted : shifted - period;
  }
};

struct Operation {
  enum class Kind : std::uint8_t { weigh, scale, magnitude, power, decibels };

  Kind kind = Kind::scale;
  int axis = 0;       // weigh: the axis that indexes the weights
  Count weights = 0;  // weigh: where they start among the pass's
  double factor = 1;  // scale: x * factor. decibels: factor * log10(x) + offset
  double offset = 0;
};

constexpr double decibel_floor = -300;

// One read and one write of every element of a frame: gather through a view (which is how
// shifts, slices and transpositions cost nothing), take off the mean, apply the operations.
// Plain arrays, because kernels take it by value.
struct Sweep {
  static constexpr int most_operations = 8;

  int rank = 1;
  ViewAxis axes[limits::frame_axes];  // NOLINT(modernize-avoid-c-arrays)
  bool detrend = false;
  int operation_count = 0;
  Operation operations[most_operations];  // NOLINT(modernize-avoid-c-arrays)
  bool complex_output = false;

  SPECTRAD_HOST_DEVICE Count elements() const {
    Count count = 1;
    for (int axis = 0; axis < rank; ++axis) count *= axes[axis].size;
    return count;
  }

  SPECTRAD_HOST_DEVICE Count reals() const { return elements() * (complex_output ? 2 : 1); }
};

// Forward transforms over the last axes of what a sweep wrote. None if `sizes` is empty.
struct Transform {
  std::vector<Count> sizes;
  bool real = false;  // Real in, and half of the last axis out.

  Count points() const;
  Count bins() const;
  bool operator==(const Transform&) const = default;
};

struct Pass {
  Sweep sweep;
  std::vector<double> weights;
  Transform transform;

  bool transforms() const { return !transform.sizes.empty(); }
  Count transforms_per_frame() const { return sweep.elements() / transform.points(); }
  Count output_reals() const {
    return transforms() ? 2 * transforms_per_frame() * transform.bins() : sweep.reals();
  }
};

// The last pass has no transform: its sweep writes the result, or folds it into a sum.
using Program = std::vector<Pass>;

}  // namespace spectrad
