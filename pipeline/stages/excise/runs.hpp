// The routine of `excise`, for all devices.
#pragma once

#include <cmath>

#include "pipeline/device/routine_call.hpp"
#include "pipeline/stages/excise/arguments.hpp"

namespace spectrad::stages {

// An index takes one element of one channel through one run.
template <class Real>
struct ExciseRuns {
  Count count;
  RoutineCall call;
  Excision excision;

  template <class Device>
  static void run(const RoutineCall& call) {
    const auto excision = call.arguments<Excision>();
    Device::run(
        ExciseRuns{call.frames / excision.frames * call.channels * call.elements, call, excision},
        call);
  }

  SPECTRAD_HOST_DEVICE void operator()(Count index) const {
    const Count parts = call.source.format.complex ? 2 : 1;
    const Count frame_values = call.channels * call.elements;
    const Count stride = frame_values * parts;
    const Count first =
        index / frame_values * excision.frames * stride + index % frame_values * parts;
    const Real* values = call.input<Real>() + first;
    double there = 0;
    double sum = 0;
    double squares = 0;
    for (Count frame = 0; frame < excision.frames; ++frame) {
      const double real = values[frame * stride];
      const double imaginary = parts == 2 ? values[frame * stride + 1] : 0;
      const double power = excision.are_powers != 0 ? real : real * real + imaginary * imaginary;
      if (std::isnan(power)) continue;
      ++there;
      sum += power;
      squares += power * power;
    }
    // Where frames are missing, the estimate scatters more widely.
    const double kurtosis = (there + 1) / (there - 1) * (there * squares / (sum * sum) - 1);
    const double scaled =
        1 + (kurtosis - 1) * std::sqrt(there / static_cast<double>(excision.frames));
    const bool is_noise = scaled >= excision.lowest && scaled <= excision.highest;
    Real* output = reinterpret_cast<Real*>(call.output) + first;
    for (Count frame = 0; frame < excision.frames; ++frame) {
      for (Count part = 0; part < parts; ++part)
        output[frame * stride + part] =
            is_noise ? values[frame * stride + part] : static_cast<Real>(__builtin_nan(""));
    }
  }
};

}  // namespace spectrad::stages
