#include "pipeline/cpu/each_index.hpp"
#include "pipeline/stages/coherence/ratios.hpp"

namespace spectrad::stages {

void add_coherence_cpu(RoutineKernels& kernels) {
  kernels["divide_spectra"] = on_each_index<OnCpu, DivideSpectra>;
  kernels["tie_missing"] = on_each_index<OnCpu, TieMissing>;
}

}  // namespace spectrad::stages
