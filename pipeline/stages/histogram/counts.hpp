// The routines of `histogram`, for all devices.
#pragma once

#include <cmath>

#include "pipeline/device/rounding.hpp"
#include "pipeline/device/routine_call.hpp"
#include "pipeline/stages/histogram/arguments.hpp"

namespace spectrad::stages {

// An index counts one value.
template <class Real>
struct CountLevels {
  Count count;
  RoutineCall call;
  LevelBins levels;
  bool nans_are_missing;

  explicit CountLevels(const RoutineCall& its_call)
      : count(its_call.frames * its_call.channels * its_call.elements),
        call(its_call),
        levels(its_call.arguments<LevelBins>()),
        nans_are_missing(its_call.routine->nans_are_missing) {}

  SPECTRAD_HOST_DEVICE void operator()(Count index) const {
    const double value = call.input<Real>()[index];
    if (std::isinf(value) || (std::isnan(value) && !nans_are_missing))
      count_fault(call.faults->overflows);
    if (std::isnan(value)) return;
    const double place = (value - levels.low) * levels.per_unit;
    const Count last = levels.bins - 1;
    const Count bin = place <= 0                          ? 0
                      : place < static_cast<double>(last) ? static_cast<Count>(place)
                                                          : last;
    const Count row = index / call.elements;
    const Count frame = row / call.channels;
    const Count sum = frame / call.sum_frames * call.output_channels + row - frame * call.channels;
    add_to(reinterpret_cast<double*>(call.output)[sum * call.output_elements + bin * call.elements +
                                                  index - row * call.elements],
           1);
  }
};

// Gives the reduction's sums as they are, where an average would divide them by their frames.
template <class Real>
struct GiveCounts {
  Count count;
  RoutineCall call;

  explicit GiveCounts(const RoutineCall& its_call)
      : count(its_call.frames * its_call.channels * its_call.elements), call(its_call) {}

  SPECTRAD_HOST_DEVICE void operator()(Count index) const {
    reinterpret_cast<Real*>(call.output)[index] = static_cast<Real>(call.input<double>()[index]);
  }
};

}  // namespace spectrad::stages
