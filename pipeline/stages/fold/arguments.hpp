// What the stage `fold` tells its routine.
#pragma once

#include "pipeline/stages/common/moment.hpp"

namespace spectrad::stages {

struct PhaseFolding {
  // A polyco's table has a row for each span, in their order. These are the places of its numbers.
  static constexpr int middle = 0;  // In seconds from `origin`.
  static constexpr int half_span = 1;
  static constexpr int phase = 2;
  static constexpr int frequency = 3;
  static constexpr int coefficients = 4;

  Moment origin;
  double sample_rate = 1;
  double period = 1;
  Count spans = 0;  // Of the polyco, which then stands in place of the period.
  Count terms = 0;
  Count bins = 1;

  // A frame has so many places in time. The first one's middle is `first` samples after the frame's
  // first sample, and they are `step` samples apart.
  Count places = 1;
  double first = 0;
  double step = 0;

  // In seconds. A place is left out if its middle lies so near to the start or the end of its bin.
  double blank_after_start = 0;
  double blank_before_end = 0;
};

}  // namespace spectrad::stages
