// The routine of `fold`, for all devices.
#pragma once

#include <cmath>

#include "pipeline/device/rounding.hpp"
#include "pipeline/device/routine_call.hpp"
#include "pipeline/stages/fold/arguments.hpp"

namespace spectrad::stages {

// An index takes one value of one channel through a short stretch of time. It adds to a bin's sums
// when the phase leaves that bin.
template <class Real>
struct FoldByPhase {
  static constexpr Count stretch = 32;
  static constexpr Count blanked = -1;
  static constexpr Count unmodelled = -2;

  Count count;
  Count stretches;  // Of one sum.
  RoutineCall call;
  PhaseFolding folding;

  template <class Device>
  static void run(const RoutineCall& call) {
    const auto folding = call.arguments<PhaseFolding>();
    const Count stretches = divide_up(call.sum_frames * folding.places, stretch);
    const Count values = call.channels * call.elements / folding.places;
    Device::run(
        FoldByPhase{call.frames / call.sum_frames * stretches * values, stretches, call, folding},
        call);
  }

  SPECTRAD_HOST_DEVICE void operator()(Count index) const {
    const Count parts = call.source.format.complex ? 2 : 1;
    const Count inner = call.elements / folding.places;
    const Count channel = index / inner % call.channels;
    const Count sum = index / inner / call.channels / stretches;
    const Count first = index / inner / call.channels % stretches * stretch;
    double* sums =
        reinterpret_cast<double*>(call.output) +
        ((sum * call.output_channels + 2 * channel) * call.output_elements + index % inner) * parts;
    Count open = blanked;
    double totals[3] = {};  // NOLINT(modernize-avoid-c-arrays): both parts, and the weight.
    const auto close = [&] {
      const double share = 1 / static_cast<double>(folding.places);
      for (Count part = 0; open >= 0 && part < parts; ++part)
        add_to(sums[open * inner * parts + part],
               share * totals[part]);  // NOLINT(modernize-avoid-c-arrays)
      if (open >= 0) add_to(sums[(call.output_elements + open * inner) * parts], share * totals[2]);
      if (open == unmodelled) count_fault(call.faults->unmodelled, static_cast<Count>(totals[2]));
      totals[0] = totals[1] = totals[2] = 0;
    };
    Count frame = sum * call.sum_frames + first / folding.places;
    Count place = first % folding.places;
    for (Count step = first; step < first + stretch && step < call.sum_frames * folding.places;
         ++step) {
      const Real* value = call.input<Real>() + ((frame * call.channels + channel) * call.elements +
                                                place * inner + index % inner) *
                                                   parts;
      const Count bin = bin_of(frame, place);
      if (++place == folding.places) place = 0;
      if (place == 0) ++frame;
      if (std::isnan(value[0] + value[parts - 1])) continue;
      if (bin != open) close();
      open = bin;
      for (Count part = 0; part < parts; ++part) totals[part] += value[part];
      ++totals[2];
    }
    close();
  }

  SPECTRAD_HOST_DEVICE Count bin_of(Count frame, Count place) const {
    const double time = folding.origin.seconds_to(
        call.first_sample + frame * call.frame_samples,
        folding.first + static_cast<double>(place) * folding.step, call.clock, folding.sample_rate);
    const double* span = folding.spans > 0 ? nearest_span(time) : nullptr;
    const double period = span != nullptr ? 1 / span[PhaseFolding::frequency] : folding.period;
    const double turns =
        span != nullptr ? turns_in(span, time - span[PhaseFolding::middle]) : time / period;
    if (std::isnan(turns)) return unmodelled;
    // The nudge keeps a sample that lies just on an edge from being rounded to before it.
    const auto bins = static_cast<double>(folding.bins);
    const double where = (turns - std::floor(turns)) * bins + 1e-9;
    const double into = (where - std::floor(where)) * period / bins;
    if (into < folding.blank_after_start || period / bins - into < folding.blank_before_end)
      return blanked;
    return static_cast<Count>(where) % folding.bins;
  }

  SPECTRAD_HOST_DEVICE const double* nearest_span(double time) const {
    const double* rows = call.table<double>(0);
    const Count width = PhaseFolding::coefficients + folding.terms;
    Count first = 0;
    for (Count end = folding.spans; end - first > 1;) {
      const Count half = (first + end) / 2;
      (rows[(half - 1) * width] + rows[half * width] <= 2 * time ? first : end) = half;
    }
    return rows + first * width;
  }

  // NaN outside the span. Spans that are meant to join may miss each other by their times'
  // rounding.
  SPECTRAD_HOST_DEVICE double turns_in(const double* span, double seconds) const {
    if (std::abs(seconds) > span[PhaseFolding::half_span] + 1) return __builtin_nan("");
    double turns = 0;
    for (Count term = folding.terms; term-- > 0;)
      turns = turns * (seconds / 60) + span[PhaseFolding::coefficients + term];
    return span[PhaseFolding::phase] + seconds * span[PhaseFolding::frequency] + turns;
  }
};

}  // namespace spectrad::stages
