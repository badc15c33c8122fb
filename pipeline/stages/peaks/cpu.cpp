#include "pipeline/cpu/each_index.hpp"
#include "pipeline/stages/peaks/search.hpp"

namespace spectrad::stages {

void add_peaks_cpu(RoutineKernels& kernels) {
  kernels["find_peaks"] = on_each_index<OnCpu, FindPeaks>;
  kernels["merge_peaks"] = on_each_index<OnCpu, MergePeaks>;
}

}  // namespace spectrad::stages
