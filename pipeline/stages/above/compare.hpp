// The routine of `above`, for all devices.
#pragma once

#include "pipeline/device/routine_call.hpp"

namespace spectrad::stages {

template <class Real>
struct CompareLevel {
  Count count;
  RoutineCall call;
  double level;

  explicit CompareLevel(const RoutineCall& its_call)
      : count(its_call.frames * its_call.channels * its_call.elements),
        call(its_call),
        level(its_call.arguments<double>()) {}

  // Zero times a value that is missing, or has overflowed, is NaN.
  SPECTRAD_HOST_DEVICE void operator()(Count index) const {
    const Real value = call.input<Real>()[index];
    reinterpret_cast<Real*>(call.output)[index] = (value > level ? 1 : 0) + 0 * value;
  }
};

}  // namespace spectrad::stages
