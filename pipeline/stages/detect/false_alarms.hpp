// How far above the noise a threshold has to lie, for noise to begin events at a given rate.
//
// The textbook's threshold takes frames and bins to be independent. Overlap ties frames together,
// which widens an average's spread. A window ties bins together, which makes the estimate of the
// noise less certain, and brings hits in clusters that are one event each.
#pragma once

#include <span>
#include <vector>

#include "pipeline/base/basics.hpp"

namespace spectrad {

// How Gaussian noise looks in the bins of windowed frames.
struct NoiseModel {
  Count lag_frames = 1;
  std::vector<double> along_time;   // Of a bin's amplitudes, 0, 1, 2... times `lag_frames` apart.
  std::vector<double> across_bins;  // Of the powers in one result, 1, 2, 3... bins apart.

  bool operator==(const NoiseModel&) const = default;
};

// Those correlations. `taper` is longer than `size` for a filter bank, and empty for no window.
NoiseModel model_noise(std::span<const double> taper, Count size, Count hop, Count result_frames);

// The bins from which the noise is estimated, by their median. None if it is known.
struct Cells {
  Count count = 0;
  Count stride = 1;

  bool operator==(const Cells&) const = default;
};

// The power that this share of the bins stay below, over their mean, in a result of so many frames.
double quantile_over_mean(const NoiseModel& model, Count frames, double share);

// As a multiple of the median of the reference, or else of the known mean. `rate` is of events,
// for each bin of each result.
double threshold_for(double rate, const NoiseModel& model, Count frames, Cells reference);

}  // namespace spectrad
