#include "pipeline/cuda/each_index.cuh"
#include "pipeline/stages/bands/sums.hpp"

namespace spectrad::stages {

void add_bands_cuda(RoutineKernels& kernels) {
  kernels["bands"] = on_each_index<OnGpu, SumBands>;
}

}  // namespace spectrad::stages
