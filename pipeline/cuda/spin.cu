#include "pipeline/cuda/spin.hpp"

#include "pipeline/cuda/check.hpp"

namespace spectrad {
namespace {

// Under five seconds, so that it ends by itself even if nothing kills its process.
constexpr unsigned long long spin_nanoseconds = 4'900'000'000;

__device__ unsigned long long nanoseconds() {
  unsigned long long time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

// All blocks end at the same time, so that one which had to wait for room does not prolong it.
__device__ unsigned long long spin_until;

__global__ void begin_spin() {
  spin_until = nanoseconds() + spin_nanoseconds;
}

__global__ void spin_kernel() {
  for (const unsigned long long until = spin_until; nanoseconds() < until;) {
  }
}

}  // namespace

// It fills the GPU, as a real kernel that hangs would.
void launch_spin(cudaStream_t stream) {
  int blocks = 0;
  int threads = 0;
  check(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, spin_kernel), "start spinning");
  begin_spin<<<1, 1, 0, stream>>>();
  spin_kernel<<<blocks, threads, 0, stream>>>();
  check(cudaGetLastError(), "start spinning");
}

}  // namespace spectrad
