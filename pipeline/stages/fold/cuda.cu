#include "pipeline/cuda/each_index.cuh"
#include "pipeline/stages/fold/phases.hpp"

namespace spectrad::stages {

void add_fold_cuda(RoutineKernels& kernels) {
  kernels["fold"] = by_precision<FoldByPhase<float>::run<OnGpu>, FoldByPhase<double>::run<OnGpu>>;
}

}  // namespace spectrad::stages
