// `histogram` on a GPU. A block counts a stretch of frames of a few elements in shared memory, and
// then adds its counts to the sum, so that few atomic additions reach the GPU's main memory.
#include "pipeline/cuda/each_index.cuh"
#include "pipeline/stages/histogram/counts.hpp"

namespace spectrad::stages {
namespace {

constexpr int tile_elements = 32;  // One for each thread of a warp, and so for each bank.
constexpr int tile_warps = 8;
constexpr int stretch_frames = 512;
constexpr int frames_in_flight = 8;
constexpr Count most_tiled_bins = 48 * KiB / tile_elements / sizeof(unsigned);

template <class Real>
__global__ void __launch_bounds__(tile_elements* tile_warps)
    count_tile(const __grid_constant__ CountLevels<Real> counting, unsigned tiles,
               unsigned stretches) {
  extern __shared__ unsigned counts[];  // [bins, tile_elements]
  const RoutineCall& call = counting.call;
  const auto bins = static_cast<int>(counting.levels.bins);
  const auto channels = static_cast<unsigned>(call.channels);
  const unsigned element = blockIdx.x % tiles * tile_elements + threadIdx.x;
  const unsigned channel = blockIdx.x / tiles % channels;
  const unsigned stretch = blockIdx.x / tiles / channels;
  const Count sum = stretch / stretches;
  const Count first = sum * call.sum_frames + Count{stretch % stretches} * stretch_frames;
  const Count end = min(first + stretch_frames, min((sum + 1) * call.sum_frames, call.frames));
  unsigned* own = counts + threadIdx.x;

  for (int bin = threadIdx.y; bin < bins; bin += tile_warps) own[bin * tile_elements] = 0;
  __syncthreads();
  const Count pitch = call.channels * call.elements;
  const Real* column = call.input<Real>() + channel * call.elements + element;
  for (Count frame = first + threadIdx.y * frames_in_flight; frame < end && element < call.elements;
       frame += tile_warps * frames_in_flight) {
    Real values[frames_in_flight];
#pragma unroll
    for (int step = 0; step < frames_in_flight; ++step)
      values[step] = column[min(frame + step, end - 1) * pitch];
#pragma unroll
    for (int step = 0; step < frames_in_flight; ++step) {
      const int bin = frame + step < end ? counting.bin_of(values[step]) : counting.no_bin;
      if (bin != counting.no_bin) atomicAdd(own + bin * tile_elements, 1);
    }
  }
  __syncthreads();
  for (int bin = threadIdx.y; bin < bins; bin += tile_warps) {
    if (const unsigned count = own[bin * tile_elements]; count > 0)
      add_to(counting.counter(sum, channel, bin, element), count);
  }
}

template <class Real>
void launch_counting(const RoutineCall& call) {
  const CountLevels<Real> counting(call);
  const Count frames = std::min(call.frames, call.sum_frames);
  // With fewer frames than bins, clearing and adding a tile would cost more than it saves.
  if (counting.levels.bins > std::min(most_tiled_bins, frames)) return OnGpu::run(counting, call);
  const Count tiles = divide_up(call.elements, tile_elements);
  const Count stretches = divide_up(frames, stretch_frames);
  count_tile<<<tiles * call.channels * stretches * divide_up(call.frames, call.sum_frames),
               dim3(tile_elements, tile_warps),
               counting.levels.bins * tile_elements * sizeof(unsigned), call.stream>>>(
      counting, tiles, stretches);
  check(cudaGetLastError(), "start counting levels");
}

}  // namespace

void add_histogram_cuda(RoutineKernels& kernels) {
  kernels["count_levels"] = by_precision<launch_counting<float>, launch_counting<double>>;
  kernels["give_counts"] = on_each_index<OnGpu, GiveCounts>;
}

}  // namespace spectrad::stages
