// The shape and type of one frame's values between two steps, without what they stand for.
#pragma once

#include <functional>
#include <numeric>
#include <vector>

#include "pipeline/base/basics.hpp"

namespace spectrad {

struct Form {
  std::vector<Count> shape;  // Of one channel.
  bool complex = false;
  Count channels = 1;

  // The channels fall into this many equal groups that no step so far has mixed. A task or a batch
  // can take any whole number of groups.
  Count groups = channels;

  // If not 0, the frames are still stretches of one run of values, and begin this far apart.
  Count hop = 0;

  Count elements() const {
    return std::accumulate(shape.begin(), shape.end(), Count{1}, std::multiplies{});
  }
  Count reals() const { return elements() * (complex ? 2 : 1); }

  bool operator==(const Form&) const = default;
};

// How a step changes the channels: each `inputs` consecutive ones give `outputs`.
struct ChannelMap {
  Count inputs = 1;
  Count outputs = 1;

  bool operator==(const ChannelMap&) const = default;
};

}  // namespace spectrad
