// Steps of plain arithmetic on frames, with no units: what stages turn themselves into.
// program_builder.hpp packs them into passes over memory.
#pragma once

#include <variant>

#include "pipeline/graph/program.hpp"

namespace spectrad {
namespace step {

// Subtracts the mean of the frame.
struct Detrend {
  bool operator==(const Detrend&) const = default;
};

// Does the same to each value.
struct Apply {
  Operation operation;  // Its table's strides go by the frame's axes.
  DeviceTable table;

  // The planner names the step's stage here if that has live options. The step's numbers can then
  // change while the stream runs, so it is never moved, nor shared with a step that looks equal.
  std::string live_stage;

  bool operator==(const Apply&) const = default;
};

// Makes each channel from two others.
struct Pairs {
  ChannelMap channels;
  DeviceTable
      pairs;  // A `Pair` for each output of the map, with channels counted among its inputs.
  bool complex = false;
  bool are_all = false;   // Each channel with itself and with every later one, in that order.
  bool of_bytes = false;  // The reals that it is given are whole numbers of at most 8 bits.

  bool operator==(const Pairs&) const = default;
};

struct Roll {
  int axis;
  Count distance;

  bool operator==(const Roll&) const = default;
};

// What it keeps beyond the end of the axis is padding, which a later step has to multiply by 0.
struct Slice {
  int axis;
  Range kept;

  bool operator==(const Slice&) const = default;
};

// Reads the values in the same order, with another shape. With a map, values move between the
// channels and the frame: {4, 1} makes one channel of each four, with four times the elements.
struct Reshape {
  std::vector<Count> shape;
  ChannelMap channels;

  bool operator==(const Reshape&) const = default;
};

// An FFT without scaling.
struct Transform {
  std::vector<int> axes;
  bool real = false;  // The input is real, and only half of the last of the axes is kept.
  bool inverse = false;

  bool operator==(const Transform&) const = default;
};

}  // namespace step

using Step = std::variant<step::Detrend, step::Apply, step::Pairs, step::Roll, step::Slice,
                          step::Reshape, step::Transform, UserKernel, Routine>;

Form form_after(Form form, const Step& step);

// Multiplies by one weight for each place along an axis of the frame.
step::Apply weigh(int axis, Values weights);
step::Apply scale_by(double factor);

struct Recipe {
  Form input;
  std::vector<Step> steps;

  Form output() const;

  bool operator==(const Recipe&) const = default;
};

}  // namespace spectrad
