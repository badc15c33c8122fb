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

__global__ void spin_kernel() {
  for (const unsigned long long start = nanoseconds(); nanoseconds() - start < spin_nanoseconds;) {
  }
}

}  // namespace

// One block: more than can run at once would spin in waves, for longer.
void launch_spin(cudaStream_t stream) {
  spin_kernel<<<1, 32, 0, stream>>>();
  check(cudaGetLastError(), "start spinning");
}

}  // namespace spectrad
