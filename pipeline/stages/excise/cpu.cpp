#include "pipeline/cpu/each_index.hpp"
#include "pipeline/stages/excise/runs.hpp"

namespace spectrad::stages {

void add_excise_cpu(RoutineKernels& kernels) {
  kernels["excise"] = by_precision<ExciseRuns<float>::run<OnCpu>, ExciseRuns<double>::run<OnCpu>>;
}

}  // namespace spectrad::stages
