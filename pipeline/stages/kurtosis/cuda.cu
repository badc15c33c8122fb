#include "pipeline/cuda/check.hpp"
#include "pipeline/stages/kurtosis/estimator.hpp"

namespace spectrad::stages {
namespace {

constexpr int block_threads = 256;

template <class Real>
__global__ void kurtosis_kernel(const __grid_constant__ RoutineCall call, Count values) {
  const Count index = Count{blockIdx.x} * block_threads + threadIdx.x;
  if (index < values) estimate_kurtosis<Real>(call, index);
}

void launch_kurtosis(const RoutineCall& call) {
  const Count values = call.frames * call.output_channels * call.elements;
  const auto kernel =
      call.precision == Precision::single ? kurtosis_kernel<float> : kurtosis_kernel<double>;
  kernel<<<divide_up(values, block_threads), block_threads, 0, call.stream>>>(call, values);
  check(cudaGetLastError(), "start estimating kurtosis");
}

}  // namespace

void add_kurtosis_cuda(RoutineKernels& kernels) {
  kernels["kurtosis"] = launch_kurtosis;
}

}  // namespace spectrad::stages
