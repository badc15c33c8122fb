// The routine of `bands`, for all devices.
#pragma once

#include <cmath>

#include "pipeline/device/routine_call.hpp"
#include "pipeline/stages/bands/arguments.hpp"

namespace spectrad::stages {

// An index makes one band of one row. The table has where each band begins and ends, in bins that
// are in the order of their frequencies: bin i reaches from i to i + 1.
template <class Real>
struct SumBands {
  Count count;
  RoutineCall call;
  BandSumming summing;
  bool skips_nans;

  explicit SumBands(const RoutineCall& its_call)
      : count(its_call.frames * its_call.channels * its_call.output_elements),
        call(its_call),
        summing(its_call.arguments<BandSumming>()),
        skips_nans(its_call.routine->nans_are_missing) {}

  SPECTRAD_HOST_DEVICE void operator()(Count index) const {
    const Real* row = call.input<Real>() + index / summing.bands * summing.bins;
    const double* ends = call.table<double>(0) + 2 * (index % summing.bands);
    const auto first = static_cast<Count>(std::floor(ends[0]));
    const auto last = static_cast<Count>(std::ceil(ends[1])) - 1;
    double sum = 0;
    double shares = 0;
    Count stored = (first + summing.bins + summing.roll) % summing.bins;
    for (Count bin = first; bin <= last; ++bin) {
      const double value = row[stored];
      if (++stored == summing.bins) stored = 0;
      if (skips_nans && std::isnan(value)) continue;
      const auto start = static_cast<double>(bin);
      const double share = (bin == last ? ends[1] : start + 1) - (bin == first ? ends[0] : start);
      sum += share * value;
      shares += share;
    }
    const double result = summing.factor == 0 ? sum / shares : sum * summing.factor;
    reinterpret_cast<Real*>(call.output)[index] = shares > 0 ? static_cast<Real>(result) : NAN;
  }
};

}  // namespace spectrad::stages
