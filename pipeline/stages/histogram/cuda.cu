#include "pipeline/cuda/each_index.cuh"
#include "pipeline/stages/histogram/counts.hpp"

namespace spectrad::stages {

void add_histogram_cuda(RoutineKernels& kernels) {
  kernels["count_levels"] = on_each_index<OnGpu, CountLevels>;
  kernels["give_counts"] = on_each_index<OnGpu, GiveCounts>;
}

}  // namespace spectrad::stages
