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

// Makes one value of the batch. The source holds the reduction's pairs of sums, in double.
template <class Real>
SPECTRAD_HOST_DEVICE void estimate_kurtosis(const RoutineCall& call, Count index) {
  const double* sums = call.input<double>() + 2 * index;
  reinterpret_cast<Real*>(call.output)[index] =
      static_cast<Real>(spectral_kurtosis(sums[0], sums[1], call.summed_frames));
}

}  // namespace spectrad
