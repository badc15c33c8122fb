// Counts on the GPU the samples that are not finite, and the values that are out of range.
#include <algorithm>

#include "pipeline/cuda/check.hpp"
#include "pipeline/cuda/load.cuh"
#include "pipeline/cuda/sweep.hpp"

namespace spectrad {
namespace {

constexpr int block_threads = 256;
constexpr int warp_threads = 32;
constexpr int lanes = 4;  // Values that a thread has in flight.

// With fewer rows than this, several warps share each row, so that the GPU is kept busy.
constexpr Count busy_warps = 16384;

// What some warps have found in a row, packed so that one atomic addition merges it.
using Findings = unsigned long long;
constexpr Findings small_values_mask = 0xffffffff;
constexpr Findings one_warp_with_large = Findings{1} << 32;
constexpr Findings one_warp = Findings{1} << 48;

// The last warp of a row sets its entry back to 0. A worker's kernels all run on one stream.
__device__ Findings shared_rows[busy_warps / 2];

__device__ void add_to(Count* count, unsigned long long more) {
  if (more > 0) atomicAdd(reinterpret_cast<unsigned long long*>(count), more);
}

__device__ unsigned warp_total(unsigned own) {
  for (int distance = warp_threads / 2; distance > 0; distance /= 2)
    own += __shfl_down_sync(~0U, own, distance);
  return own;
}

template <class Stored>
__global__ void __launch_bounds__(block_threads)
    inspect_kernel(const __grid_constant__ InspectCall call, unsigned warps_per_row) {
  using Real = Exact<Stored, float>;
  const Source& source = call.source;
  const unsigned warp = blockIdx.x * (block_threads / warp_threads) + threadIdx.x / warp_threads;
  const unsigned row = warp / warps_per_row;
  if (row >= call.frames * call.channels) return;
  const unsigned frame = row / static_cast<unsigned>(call.channels);
  const unsigned channel = row % static_cast<unsigned>(call.channels);
  const Underflow underflow = call.underflow.before(source.gain_of(channel));
  const auto below = static_cast<Real>(underflow.below);
  const auto large = static_cast<Real>(underflow.unless_any);
  const auto offset = static_cast<Real>(source.offset);
  const Real imaginary_offset = source.format.complex ? offset : 0;

  unsigned overflows = 0;
  unsigned small_values = 0;
  bool has_large = false;
  for (Count first = warp % warps_per_row * lanes * warp_threads + threadIdx.x % warp_threads;
       first < call.elements; first += warps_per_row * lanes * warp_threads) {
    Count indices[lanes];
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) {
      const Count element = min(first + lane * warp_threads, call.elements - 1);
      indices[lane] = source.index(source.position(frame, element), channel);
    }
    Value<Real> values[lanes];
    read_stored<Stored>(source, indices, values);
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) {
      if (first + lane * warp_threads >= call.elements) break;
      const Real size =
          fmax(abs(values[lane].real - offset), abs(values[lane].imaginary - imaginary_offset));
      const bool is_missing =
          call.nans_are_missing && (isnan(values[lane].real) || isnan(values[lane].imaginary));
      overflows += is_missing || is_finite(values[lane]) ? 0 : 1;
      small_values += size > 0 && size < below ? 1 : 0;
      has_large |= size >= large;
    }
  }

  overflows = warp_total(overflows);
  Findings found = warp_total(small_values) + one_warp;
  if (__any_sync(~0U, has_large)) found += one_warp_with_large;
  if (threadIdx.x % warp_threads != 0) return;
  if (call.counts_overflows) add_to(&call.faults->overflows, overflows);
  if (warps_per_row > 1) {
    found += atomicAdd(&shared_rows[row], found);
    if (found / one_warp < warps_per_row) return;
    shared_rows[row] = 0;
  }
  if (found % one_warp < one_warp_with_large)
    add_to(&call.faults->underflows, found & small_values_mask);
}

// Each channel takes `row_blocks` blocks.
__global__ void count_kernel(const __grid_constant__ Source source, Count samples,
                             unsigned row_blocks, unsigned long long* count) {
  const Count sample = Count{blockIdx.x % row_blocks} * block_threads + threadIdx.x;
  const int found = __syncthreads_count(
      sample < samples && !is_finite(read_one(source, 0, blockIdx.x / row_blocks, sample)));
  if (threadIdx.x == 0 && found > 0) atomicAdd(count, static_cast<unsigned long long>(found));
}

}  // namespace

void launch_inspect(const InspectCall& call, cudaStream_t stream) {
  const Count rows = call.frames * call.channels;
  const Count warps_per_row =
      std::clamp<Count>(busy_warps / rows, 1, divide_up(call.elements, 2 * lanes * warp_threads));
  const Count blocks = divide_up(rows * warps_per_row * warp_threads, block_threads);
  void (*kernel)(InspectCall, unsigned) = nullptr;
  with_stored_type(call.source, [&](auto type) { kernel = inspect_kernel<decltype(type)>; });
  kernel<<<blocks, block_threads, 0, stream>>>(call, warps_per_row);
  check(cudaGetLastError(), "start looking for values out of range");
}

void launch_count_non_finite(const Source& source, Count samples, Count channels,
                             std::uint64_t* count, cudaStream_t stream) {
  if (samples == 0) return;
  Source unscrubbed = source;
  unscrubbed.scrub = false;
  const Count row_blocks = divide_up(samples, block_threads);
  count_kernel<<<row_blocks * channels, block_threads, 0, stream>>>(
      unscrubbed, samples, row_blocks, reinterpret_cast<unsigned long long*>(count));
  check(cudaGetLastError(), "start counting samples that are not finite");
}

}  // namespace spectrad
