#include "pipeline/cpu/each_index.hpp"
#include "pipeline/stages/bands/sums.hpp"

namespace spectrad::stages {

void add_bands_cpu(RoutineKernels& kernels) {
  kernels["bands"] = on_each_index<OnCpu, SumBands>;
}

}  // namespace spectrad::stages
