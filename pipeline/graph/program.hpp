// What a device runs: passes over memory, each a sweep and then perhaps a transform or a kernel.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "pipeline/base/limits.hpp"
#include "pipeline/graph/bin_mixer.hpp"
#include "pipeline/graph/pair.hpp"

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
  Count period = 1;  // The source's size along this axis, at which the view wraps round, once.

  // A view that pads its source can go further, and stays within it.
  SPECTRAD_HOST_DEVICE Count source_index(Count index) const {
    const Count shifted = start + index;
    if (shifted < period) return shifted;
    return shifted < 2 * period ? shifted - period : 0;
  }

  bool operator==(const ViewAxis&) const = default;
};

// Where an element finds its number in a table. Along a stride of 0, the table is broadcast.
struct TableView {
  bool complex = false;
  Count first = 0;
  Count strides[limits::frame_axes] = {};  // NOLINT(modernize-avoid-c-arrays)
  Count channel_stride = 0;
  Count plane_stride = 0;  // Of the axis along which the frame is cut into slabs.

  bool operator==(const TableView&) const = default;
};

struct Operation {
  enum class Kind : std::uint8_t {
    multiply,
    subtract,
    scale,
    real_part,
    magnitude,
    power,
    decibels,
    mix_down
  };

  Kind kind = Kind::scale;
  double factor = 1;  // scale: x * factor. decibels: factor * log10(x) + offset
  double offset = 0;
  TableView table;  // multiply, subtract. For mix_down, an element's place in it is its bin.
  BinMixer mixer;   // mix_down

  bool operator==(const Operation&) const = default;
};

// A table's reals. Plans are copied freely, and a dark frame is large.
using Values = std::shared_ptr<const std::vector<double>>;

constexpr double decibel_floor = -300;

// One read and one write of every element of a frame: gather through a view (which is how
// shifts, slices and transpositions cost nothing), take off the mean, apply the operations.
// Plain arrays, because kernels take it by value.
struct Sweep {
  static constexpr int most_operations = 8;

  int rank = 1;
  ViewAxis axes[limits::frame_axes];  // NOLINT(modernize-avoid-c-arrays)
  int taps = 1;  // With more, it adds up so many frames' worth, weighed by its only operation.
  bool detrend = false;
  bool crosses = false;  // It begins by making each of its channels from a pair of the source's.
  int operation_count = 0;
  Operation operations[most_operations];  // NOLINT(modernize-avoid-c-arrays)
  bool complex_output = false;

  SPECTRAD_HOST_DEVICE Count elements() const {
    Count count = 1;
    for (int axis = 0; axis < rank; ++axis) count *= axes[axis].size;
    return count;
  }

  SPECTRAD_HOST_DEVICE Count reals() const { return elements() * (complex_output ? 2 : 1); }

  bool operator==(const Sweep&) const = default;
};

// Unscaled transforms over the last axes of what a sweep wrote. None if `sizes` is empty.
struct Transform {
  std::vector<Count> sizes;
  bool real = false;  // Real in, and half of the last axis out. Only forwards.
  bool inverse = false;

  Count points() const;
  Count bins() const;
  bool operator==(const Transform&) const = default;
};

// The user's own code, for each element of what a sweep wrote.
struct UserKernel {
  std::string body;
  std::string file;  // Where the user wrote it,
  Count line = 0;    // and its first line there. 0 for a flag.
  std::vector<std::string> parameter_names;
  std::vector<double> parameter_values;
  bool complex_output = false;

  bool operator==(const UserKernel&) const = default;
};

struct Pass {
  Sweep sweep;
  std::vector<Values> tables;  // One for each operation; null where it takes none.
  std::vector<Pair> pairs;     // If the sweep crosses.
  Transform transform;
  std::shared_ptr<const UserKernel> kernel;

  bool transforms() const { return !transform.sizes.empty(); }
  Count transforms_per_frame() const { return sweep.elements() / transform.points(); }
  bool complex_output() const {
    return kernel ? kernel->complex_output : transforms() || sweep.complex_output;
  }
  Count output_reals() const {
    const Count elements =
        transforms() ? transforms_per_frame() * transform.bins() : sweep.elements();
    return elements * (complex_output() ? 2 : 1);
  }

  bool operator==(const Pass& other) const;  // By what its tables and its kernel hold.
};

// The last pass is a sweep alone, which writes the result or folds it into a sum.
using Program = std::vector<Pass>;

// The most that a frame takes between two passes.
Count working_reals(const Program& program);

// One that crosses takes all the stream's channels at once.
bool crosses(const Program& program);
Count channels_after(const Program& program, Count channels);

}  // namespace spectrad
