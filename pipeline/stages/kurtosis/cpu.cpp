#include "pipeline/stages/kurtosis/estimator.hpp"

namespace spectrad::stages {

void add_kurtosis_cpu(RoutineKernels& kernels) {
  kernels["kurtosis"] = [](const RoutineCall& call) {
    const auto estimate =
        call.precision == Precision::single ? estimate_kurtosis<float> : estimate_kurtosis<double>;
    for (Count index = 0; index < call.frames * call.output_channels * call.elements; ++index)
      estimate(call, index);
  };
}

}  // namespace spectrad::stages
