#include "pipeline/cuda/each_index.cuh"
#include "pipeline/stages/peaks/search.hpp"

namespace spectrad::stages {

void add_peaks_cuda(RoutineKernels& kernels) {
  kernels["find_peaks"] = on_each_index<OnGpu, FindPeaks>;
  kernels["merge_peaks"] = on_each_index<OnGpu, MergePeaks>;
}

}  // namespace spectrad::stages
