// Runs a routine that is written once for all devices, with a thread for each index. See
// cpu/each_index.hpp.
#pragma once

#include "pipeline/cuda/check.hpp"
#include "pipeline/device/routine_call.hpp"

namespace spectrad {

constexpr int each_index_threads = 256;

template <class Kernel>
__global__ void __launch_bounds__(each_index_threads)
    each_index(const __grid_constant__ Kernel kernel) {
  const Count index = Count{blockIdx.x} * each_index_threads + threadIdx.x;
  if (index < kernel.count) kernel(index);
}

struct OnGpu {
  template <class Kernel>
  static void run(const Kernel& kernel, const RoutineCall& call) {
    each_index<<<divide_up(kernel.count, each_index_threads), each_index_threads, 0, call.stream>>>(
        kernel);
    check(cudaGetLastError(), "start a routine");
  }

  // They take the start of the call's scratch memory. CUDA has its own copy when this returns.
  static const double* hand_over(const std::vector<double>& numbers, const RoutineCall& call) {
    check(cudaMemcpyAsync(call.scratch, numbers.data(), numbers.size() * sizeof(double),
                          cudaMemcpyHostToDevice, call.stream),
          "upload a routine's numbers");
    return reinterpret_cast<const double*>(call.scratch);
  }
};

}  // namespace spectrad
