// How frames fold into one result, and how partial sums of the same result merge.
#pragma once

#include <limits>
#include <span>

#include "pipeline/base/basics.hpp"

namespace spectrad {

// With `moments`, each value has a pair of sums: of the values, and of their squares. The steps
// after the reduction read that pair as one complex value.
enum class Reduction : std::uint8_t { none, average, max, min, moments };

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

SPECTRAD_HOST_DEVICE constexpr Count sums_per_value(Reduction reduction) {
  return reduction == Reduction::moments ? 2 : 1;
}

// How an array of sums is folded. Where it is in pairs (weights.hpp), the weights are always added.
struct Folding {
  Reduction reduction = Reduction::average;
  Count paired_reals = 0;  // For pairs, the reals of one channel. Otherwise 0.

  SPECTRAD_HOST_DEVICE Reduction at(Count real) const {
    const bool is_extreme = reduction == Reduction::max || reduction == Reduction::min;
    return is_extreme && paired_reals > 0 && real / paired_reals % 2 == 1 ? Reduction::average
                                                                          : reduction;
  }

  // Calls `visit` with each range of so many reals that is folded alike, and with its reduction.
  template <class Visit>
  void for_each_run(Count reals, Visit visit) const {
    const Count run = at(paired_reals) == reduction ? reals : paired_reals;
    for (Count first = 0; first < reals; first += run) visit(Range{first, run}, at(first));
  }
};

void clear_sums(Folding folding, std::span<double> sums);

// Folds the values of one frame into their sums.
void fold_into(Reduction reduction, std::span<const float> values, double* sums);
void fold_into(Reduction reduction, std::span<const double> values, double* sums);

// Merges a partial sum into the sums of the same result.
void merge(Folding folding, std::span<const double> values, double* sums);

// What turns the sum of `frames` frames into their result.
constexpr double finishing_gain(Reduction reduction, Count frames) {
  const bool is_extreme = reduction == Reduction::max || reduction == Reduction::min;
  return is_extreme ? 1 : 1 / static_cast<double>(frames);
}

}  // namespace spectrad
