// What a stream's samples mean: their scale, unit, rate and place in frequency.
#pragma once

#include <string>
#include <vector>

#include "pipeline/graph/sample_format.hpp"
#include "pipeline/graph/sample_rate.hpp"

namespace spectrad {

struct InputSignal {
  SampleLayout layout;
  bool counts = false;
  std::vector<double> scale{1};  // One for all channels, or one for each.
  std::string unit = "FS";
  SampleRate sample_rate;
  double center_frequency = 0;
  bool lower_sideband = false;
  std::vector<std::string> channel_names;

  // A stored number x of a channel stands for (x - offset) * gain.
  double offset() const { return counts ? 0 : layout.format.midpoint(); }
  double gain(Count channel) const {
    return scale.at(scale.size() == 1 ? 0 : channel) / (counts ? 1 : layout.format.full_scale());
  }
};

}  // namespace spectrad
