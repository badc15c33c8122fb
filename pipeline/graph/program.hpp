// What a device runs: passes over memory. A pass is a sweep and then perhaps a transform or a
// user's kernel, or else it is a routine.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/base/limits.hpp"
#include "pipeline/graph/bin_mixer.hpp"
#include "pipeline/graph/pair.hpp"
#include "pipeline/graph/routine.hpp"

namespace spectrad {

// Where the elements along one axis of a sweep's output lie in its source.
struct ViewAxis {
  Count size = 1;
  Count stride = 0;
  Count start = 0;
  Count period = 1;  // The source's size along this axis, at which the view wraps round, once.

  // Padding makes indices beyond the source. They are mapped back, so every read is in bounds.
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
    mix_down,
    round,
    dither_and_round
  };

  Kind kind = Kind::scale;
  double factor = 1;  // scale: x * factor. decibels: factor * log10(x) + offset.
                      // round: x * factor, to a whole number from -offset to offset.
  double offset = 0;
  TableView table;  // multiply, subtract. Without a table, it only numbers the elements.
  BinMixer mixer;   // mix_down

  bool operator==(const Operation&) const = default;
};

constexpr double decibel_floor = -300;

// One read and one write of every element of a frame: gather through a view (which is how
// shifts, slices and transpositions cost nothing), take off the mean, apply the operations.
// It has plain arrays, because kernels take it by value.
struct Sweep {
  static constexpr int most_operations = 8;

  int rank = 1;
  ViewAxis axes[limits::frame_axes];  // NOLINT(modernize-avoid-c-arrays)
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

  // True if each element comes from the same place in the source.
  bool reads_straight() const {
    return rank == 1 && axes[0].start == 0 && axes[0].size == axes[0].period && axes[0].stride == 1;
  }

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
  std::string file;  // Where the user wrote it.
  Count line = 0;    // Its first line in that file, or 0 if it came as a flag.
  std::vector<std::string> parameter_names;
  std::vector<double> parameter_values;
  bool complex_output = false;
  // These are set by the planner.
  std::string live_stage;         // See `step::Apply`.
  bool nans_are_missing = false;  // See weights.hpp. The user's code is not run on those.

  bool operator==(const UserKernel&) const = default;
};

struct Pass {
  Form source;  // The values that it reads, which are those that the pass before has written.
  Form output;  // Only its number of elements holds: a transform's axes lie last in memory.
  Range steps;  // The steps of its recipe that it does.

  Sweep sweep;
  std::vector<DeviceTable>
      tables;         // One for each of the sweep's operations, empty where it takes none.
  DeviceTable pairs;  // If the sweep crosses.
  Transform transform;
  std::optional<UserKernel> kernel;
  std::optional<Routine> routine;  // In place of all the above.

  bool transforms() const { return !transform.sizes.empty(); }
  Count transforms_per_frame() const { return sweep.elements() / transform.points(); }

  // True if it only copies its source.
  bool is_copy() const;

  bool operator==(const Pass&) const = default;
};

// The last pass of a whole program is a sweep alone, which writes the result or folds it into a
// sum, or else a routine that folds.
using Program = std::vector<Pass>;

// The reals that a pass writes for so many frames of one channel, at its widest.
Count written_reals(const Pass& pass, Count frames);

// The most reals that one more frame adds to what any pass writes, in one channel.
Count working_reals(const Program& program);

}  // namespace spectrad
