// For a routine that is written once for all devices, as an object that is called with each index
// below its `count`. The GPU's twin is cuda/each_index.cuh.
#pragma once

#include "pipeline/device/routine_call.hpp"

namespace spectrad {

struct OnCpu {
  template <class Kernel>
  static void run(const Kernel& kernel, const RoutineCall& /*call*/) {
    for (Count index = 0; index < kernel.count; ++index) kernel(index);
  }

  // Where a kernel can read numbers that the host has worked out for this call.
  static const double* hand_over(const std::vector<double>& numbers, const RoutineCall& /*call*/) {
    return numbers.data();
  }
};

}  // namespace spectrad
