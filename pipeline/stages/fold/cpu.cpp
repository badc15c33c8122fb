#include "pipeline/cpu/each_index.hpp"
#include "pipeline/stages/fold/phases.hpp"

namespace spectrad::stages {

void add_fold_cpu(RoutineKernels& kernels) {
  kernels["fold"] = by_precision<FoldByPhase<float>::run<OnCpu>, FoldByPhase<double>::run<OnCpu>>;
}

}  // namespace spectrad::stages
