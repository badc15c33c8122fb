// How frames fold into one result, and how partial sums of the same result merge.
#pragma once

#include <limits>
#include <span>

#include "pipeline/base/basics.hpp"

namespace spectrad {

// For kurtosis, a sum is a pair: of the values, and of their squares.
enum class Reduction : std::uint8_t { none, average, max, min, kurtosis };

// The length of a reduction that ends only with its segment.
constexpr Count all_frames = std::numeric_limits<Count>::max();

// No sum in single precision has more terms than this, or it would drift.
constexpr int most_single_terms = 32;

// What a sum holds before its first frame.
SPECTRAD_HOST_DEVICE constexpr double empty_sum(Reduction reduction) {
  if (reduction == Reduction::max) return -__builtin_huge_val();
  return reduction == Reduction::min ? __builtin_huge_val() : 0;
}

// A comparison would pass over a value that has overflowed. Zero times such a value is NaN, and
// adding that keeps the fault in the result, where it is counted.
template <class T>
SPECTRAD_HOST_DEVICE constexpr T fold(Reduction reduction, T sum, T value) {
  if (reduction == Reduction::max) return (value > sum ? value : sum) + 0 * value;
  if (reduction == Reduction::min) return (value < sum ? value : sum) + 0 * value;
  return sum + value;
}

void merge(Reduction reduction, std::span<const float> values, double* sums);
void merge(Reduction reduction, std::span<const double> values, double* sums);

// Nita and Gary's estimator (2010, MNRAS 406, L60). One frame shows nothing unusual, and silence
// is as steady as a carrier. A sum that has overflowed gives NaN.
SPECTRAD_HOST_DEVICE constexpr double spectral_kurtosis(double sum, double squares, Count frames) {
  if (frames < 2) return 1 + 0 * sum;
  const auto count = static_cast<double>(frames);
  const double spread = sum > 0 ? count * (squares / sum / sum) - 1 : 0 * sum;
  return spread < 0 ? 0 : (count + 1) / (count - 1) * spread;
}

// What turns the sum of `frames` frames into their result.
constexpr double finishing_gain(Reduction reduction, Count frames) {
  return reduction == Reduction::average ? 1 / static_cast<double>(frames) : 1;
}

}  // namespace spectrad
