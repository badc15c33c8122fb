#include "pipeline/cuda/each_index.cuh"
#include "pipeline/stages/excise/runs.hpp"

namespace spectrad::stages {

void add_excise_cuda(RoutineKernels& kernels) {
  kernels["excise"] = by_precision<ExciseRuns<float>::run<OnGpu>, ExciseRuns<double>::run<OnGpu>>;
}

}  // namespace spectrad::stages
