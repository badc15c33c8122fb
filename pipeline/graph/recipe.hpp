// A chain as steps of plain arithmetic, with no units: what is left of its stages once they are
// checked. It becomes one program for a whole frame, or several for its slabs.
#pragma once

#include <variant>

#include "pipeline/graph/program.hpp"

namespace spectrad {
namespace step {

struct Detrend {};

struct Apply {
  Operation operation;  // Its table's strides go by the frame's axes.
  Values table;
};

struct Polyphase {
  int taps;
  Apply weights;
};

struct Kernel {
  std::shared_ptr<const UserKernel> code;
};

struct Cross {
  std::vector<Pair> pairs;
};

struct Roll {
  int axis;
  Count distance;
};

// What it keeps beyond the end is padding, which a later step has to multiply by 0.
struct Slice {
  int axis;
  Range kept;
};

struct Reshape {
  std::vector<Count> shape;
};

struct Transform {
  std::vector<int> axes;
  bool real = false;  // The last of the axes is halved.
  bool inverse = false;
};

}  // namespace step

using Step = std::variant<step::Detrend, step::Apply, step::Polyphase, step::Kernel, step::Roll,
                          step::Slice, step::Reshape, step::Transform, step::Cross>;

// What a frame is, between two steps.
struct Form {
  std::vector<Count> shape;
  bool complex = false;

  Count elements() const;
  void take(const Step& step);
};

struct Recipe {
  Form input;
  std::vector<Step> steps;
};

}  // namespace spectrad
