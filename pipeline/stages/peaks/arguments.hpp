// What `peaks` tells its kernels.
#pragma once

#include "pipeline/base/basics.hpp"

namespace spectrad::stages {

struct PeakSearch {
  // The first table has so many offsets of a tone from its bin, evenly from 0 to a half. For each
  // it has the lean of that bin's neighbours, and the gain that makes up for the offset.
  static constexpr Count offsets = 257;

  Count bins = 0;
  Count roll = 0;
  Count wraps = 0;  // 1 if the last bin and the first are neighbours.
  Count count = 1;
  Count stretch = 0;  // Bins.
  double start = 0;   // Of the axis. The second table has what each channel adds to it.
  double step = 1;
  double exponent = 1;  // The values are magnitudes to this power. It is 0 for decibels.
  double none = 0;      // The level of a peak that is not there.
};

}  // namespace spectrad::stages
