#include "pipeline/cuda/each_index.cuh"
#include "pipeline/stages/coherence/ratios.hpp"

namespace spectrad::stages {

void add_coherence_cuda(RoutineKernels& kernels) {
  kernels["divide_spectra"] = on_each_index<OnGpu, DivideSpectra>;
  kernels["tie_missing"] = on_each_index<OnGpu, TieMissing>;
}

}  // namespace spectrad::stages
