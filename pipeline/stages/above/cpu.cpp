#include "pipeline/cpu/each_index.hpp"
#include "pipeline/stages/above/compare.hpp"

namespace spectrad::stages {

void add_above_cpu(RoutineKernels& kernels) {
  kernels["above"] = on_each_index<OnCpu, CompareLevel>;
}

}  // namespace spectrad::stages
