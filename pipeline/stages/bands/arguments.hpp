// What `bands` tells its kernels.
#pragma once

#include "pipeline/base/basics.hpp"

namespace spectrad::stages {

struct BandSumming {
  Count bins = 0;
  Count roll = 0;  // Of the axis.
  Count bands = 0;
  double factor = 0;  // For each sum: the width of a bin. With 0 it gives means instead.
};

}  // namespace spectrad::stages
