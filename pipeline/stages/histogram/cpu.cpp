#include "pipeline/cpu/each_index.hpp"
#include "pipeline/stages/histogram/counts.hpp"

namespace spectrad::stages {

void add_histogram_cpu(RoutineKernels& kernels) {
  kernels["count_levels"] = on_each_index<OnCpu, CountLevels>;
  kernels["give_counts"] = on_each_index<OnCpu, GiveCounts>;
}

}  // namespace spectrad::stages
