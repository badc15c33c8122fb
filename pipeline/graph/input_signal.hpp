// What a stream's samples mean: their scale, unit, rate and place in frequency.
#pragma once

#include <string>
#include <vector>

#include "pipeline/graph/axis.hpp"
#include "pipeline/graph/observation.hpp"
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
  std::vector<Axis> channel_axes;  // The last one fastest. If empty, there is one named "channel".
  std::optional<double> subband_width;  // The step in frequency along the axis named "subband".
  std::vector<double> levels;  // The value of each code. If it is empty, codes are integers.
  bool flags_missing = false;  // Lost samples are left out of their sums, and are no gap.
  // If set, each sample is a spectrum of `layout.bins` values, from `center_frequency` on in these
  // steps. Real ones are powers.
  std::optional<double> bin_width;
  Observation observation;
  // If set, the samples were taken at this rate, in bursts. `sample_rate` is then how many of them
  // come in a second, and only dates the results.
  std::optional<double> burst_rate;

  // A stored number x of a channel stands for (x - offset) * gain.
  double offset() const { return is_normalised() ? layout.format.midpoint() : 0; }
  double gain(Count channel) const {
    return scale.at(scale.size() == 1 ? 0 : channel) /
           (is_normalised() ? layout.format.full_scale() : 1);
  }

  // True if the range of the format is mapped to full scale. Counts and levels stand as they are.
  bool is_normalised() const { return !counts && levels.empty(); }
};

}  // namespace spectrad
