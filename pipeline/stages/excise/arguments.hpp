// What the stage `excise` tells its routine.
#pragma once

#include "pipeline/base/basics.hpp"

namespace spectrad::stages {

struct Excision {
  Count frames = 0;  // Of a run.
  Count are_powers = 0;
  double lowest = 0;  // The spectral kurtosis of noise lies between these.
  double highest = 0;
};

}  // namespace spectrad::stages
