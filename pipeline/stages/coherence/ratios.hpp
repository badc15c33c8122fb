// The routines of `coherence` and `transfer`, for all devices.
#pragma once

#include <cmath>

#include "pipeline/device/routine_call.hpp"

namespace spectrad::stages {

// Each three channels of the source are a pair's mean Pxx, Pyy and Pxy. Silence gives 0.
template <class Real>
struct DivideSpectra {
  Count count;
  RoutineCall call;
  bool is_transfer;

  explicit DivideSpectra(const RoutineCall& its_call)
      : count(its_call.frames * its_call.output_channels * its_call.elements),
        call(its_call),
        is_transfer(its_call.routine->complex) {}

  SPECTRAD_HOST_DEVICE void operator()(Count index) const {
    const Real* three =
        call.input<Real>() + 2 * (index + index / call.elements * 2 * call.elements);
    const double first = three[0];
    const double second = three[2 * call.elements];
    const auto over = [](double value, double power) {
      return power == 0 ? 0 : value / power + 0 * power;
    };
    const double real = three[4 * call.elements];
    const double imaginary = three[4 * call.elements + 1];
    auto* output = reinterpret_cast<Real*>(call.output);
    if (is_transfer) {
      output[2 * index] = static_cast<Real>(over(real, first));
      output[2 * index + 1] = static_cast<Real>(over(imaginary, first));
    } else {
      output[index] = static_cast<Real>(over(real, first) * over(real, second) +
                                        over(imaginary, first) * over(imaginary, second));
    }
  }
};

// Where one channel of a pair is missing, so are all three of its products. They are then averaged
// over the same frames.
template <class Real>
struct TieMissing {
  Count count;
  RoutineCall call;

  explicit TieMissing(const RoutineCall& its_call)
      : count(2 * its_call.frames * its_call.channels * its_call.elements), call(its_call) {}

  SPECTRAD_HOST_DEVICE void operator()(Count index) const {
    const Count row = 2 * call.elements;
    const Real* values = call.input<Real>();
    reinterpret_cast<Real*>(call.output)[index] =
        values[index] + 0 * values[index + (2 - index / row % 3) * row];
  }
};

}  // namespace spectrad::stages
