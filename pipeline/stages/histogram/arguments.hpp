// What `histogram` tells its kernels.
#pragma once

#include "pipeline/base/basics.hpp"

namespace spectrad::stages {

struct LevelBins {
  double low = 0;
  double per_unit = 1;  // Bins for each unit of the values.
  Count bins = 1;
};

}  // namespace spectrad::stages
