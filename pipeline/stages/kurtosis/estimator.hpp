// The estimator of spectral kurtosis, for both devices.
#pragma once

#include "pipeline/device/routine_call.hpp"

namespace spectrad {

// Nita and Gary's estimator (2010, MNRAS 406, L60). One frame shows nothing unusual, and silence
// is as steady as a carrier. A sum that has overflowed gives NaN.
SPECTRAD_HOST_DEVICE constexpr double spectral_kurtosis(double sum, double squares, Count frames) {
  if (frames < 2) return 1 + 0 * sum;
  const auto count = static_cast<double>(frames);
  const double spread = sum > 0 ? count * (squares / sum / sum) - 1 : 0 * sum;
  return spread < 0 ? 0 : (count + 1) / (count - 1) * spread;
}

// Makes one value of the batch. The source holds the reduction's two sums for each, in double. With
// weights, each channel is followed by one whose sums count the frames that were there.
template <class Real>
SPECTRAD_HOST_DEVICE void estimate_kurtosis(const RoutineCall& call, Count index) {
  const bool has_weights = call.channels > call.output_channels;
  const Count skipped = has_weights ? index / call.elements * call.elements : 0;
  const double* sums = call.input<double>() + 2 * (index + skipped);
  const Count frames =
      has_weights ? static_cast<Count>(sums[2 * call.elements]) : call.summed_frames;
  reinterpret_cast<Real*>(call.output)[index] =
      frames == 0 ? NAN : static_cast<Real>(spectral_kurtosis(sums[0], sums[1], frames));
}

}  // namespace spectrad
