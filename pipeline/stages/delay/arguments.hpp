// What the stage `delay` tells its routines.
#pragma once

#include "pipeline/stages/common/moment.hpp"

namespace spectrad::stages {

struct Delay {
  static constexpr Count most_terms = 16;

  // The routines' first table has stretches of time, in their order. These are the places of each
  // one's numbers: three times in seconds from `origin`, and a polynomial for each channel.
  static constexpr int from = 0;
  static constexpr int to = 1;
  static constexpr int reference = 2;
  static constexpr int polynomials = 3;

  Moment origin;
  double sample_rate = 1;
  Count limit = 0;  // In samples.
  Count channels = 1;
  Count terms = 1;
  // The frames that begin within so many samples get the same shift. The delay moves far less than
  // a sample meanwhile, and the model need not be worked out for every frame.
  Count cell = 1;

  // These are only for the routine that turns the bins.
  Count span = 0;
  Count fan_out = 1;     // The channels that each of the stream's has become.
  double direction = 1;  // -1 for a lower sideband.

  Count stretch_numbers() const { return polynomials + channels * terms; }

  SPECTRAD_HOST_DEVICE double seconds_at(const double* polynomial, double time) const {
    double seconds = 0;
    for (Count term = terms; term-- > 0;) seconds = seconds * time + polynomial[term];
    return seconds;
  }
};

}  // namespace spectrad::stages
