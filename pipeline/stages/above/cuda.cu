#include "pipeline/cuda/each_index.cuh"
#include "pipeline/stages/above/compare.hpp"

namespace spectrad::stages {

void add_above_cuda(RoutineKernels& kernels) {
  kernels["above"] = on_each_index<OnGpu, CompareLevel>;
}

}  // namespace spectrad::stages
