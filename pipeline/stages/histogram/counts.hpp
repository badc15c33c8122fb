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
    const int bin = bin_of(call.input<Real>()[index]);
    if (bin == no_bin) return;
    const Count row = index / call.elements;
    const Count frame = row / call.channels;
    add_to(counter(frame / call.sum_frames, row - frame * call.channels, bin,
                   index - row * call.elements),
           1);
  }

  static constexpr int no_bin = -1;

  // It also counts the value as a fault, if it is one.
  SPECTRAD_HOST_DEVICE int bin_of(Real value) const {
    if (std::isinf(value) || (std::isnan(value) && !nans_are_missing))
      count_fault(call.faults->overflows);
    if (std::isnan(value)) return no_bin;
    const double place = (value - levels.low) * levels.per_unit;
    const int last = static_cast<int>(levels.bins) - 1;
    return place <= 0 ? 0 : place < last ? static_cast<int>(place) : last;
  }

  SPECTRAD_HOST_DEVICE double& counter(Count sum, Count channel, Count bin, Count element) const {
    const Count row = sum * call.output_channels + channel;
    return reinterpret_cast<double*>(
        call.output)[row * call.output_elements + bin * call.elements + element];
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
