// A block searches one window of one trial, in shared memory.
#include "pipeline/cuda/check.hpp"
#include "pipeline/device/routine_call.hpp"
#include "pipeline/stages/pulses/search.hpp"

namespace spectrad::stages {
namespace {

constexpr int warp_threads = 32;
constexpr int warps = 8;
constexpr int block_threads = warps * warp_threads;

// The sum over the block's threads up to this one, and over all of them.
__device__ double2 add_up(double value) {
  __shared__ double of_warps[warps];
  const int lane = threadIdx.x % warp_threads;
  for (int distance = 1; distance < warp_threads; distance *= 2) {
    const double before = __shfl_up_sync(~0U, value, distance);
    if (lane >= distance) value += before;
  }
  __syncthreads();
  if (lane == warp_threads - 1) of_warps[threadIdx.x / warp_threads] = value;
  __syncthreads();
  double2 sums{value, 0};
  for (int warp = 0; warp < warps; ++warp)
    sums = {sums.x + (warp < threadIdx.x / warp_threads ? of_warps[warp] : 0),
            sums.y + of_warps[warp]};
  return sums;
}

template <class Real>
__global__ void __launch_bounds__(block_threads)
    pulse_kernel(const __grid_constant__ RoutineCall call, const PulseSearch search) {
  extern __shared__ float totals[];
  const Count row = blockIdx.x;
  const Count frame = row / call.channels;
  const Count trial = row % search.trials;
  const auto cells = search.cells_of(call.table<std::uint32_t>(0)[trial],
                                     call.first_sample + frame * call.frame_samples);
  const Real* values =
      reinterpret_cast<const Real*>(call.source.data) +
      call.source.index(call.source.position(frame, cells.first), row % call.channels);
  float* own = totals + 1;
  for (int cell = threadIdx.x; cell < cells.count; cell += block_threads)
    own[cell] = static_cast<float>(values[cell * cells.thinning] - values[0]);
  if (threadIdx.x == 0) totals[0] = 0;
  __syncthreads();

  // Each thread has a run of cells, whose odd length keeps the threads out of each other's banks.
  const int run = static_cast<int>(divide_up(cells.count, block_threads)) | 1;
  const int first = threadIdx.x * run;
  const int end = min(first + run, cells.count);
  ClippedNoise noise;
  for (int round = 0; round < ClippedNoise::rounds; ++round) {
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (int cell = first; cell < end; ++cell) {
      const double deviation = own[cell] - noise.mean;
      if (!noise.takes(deviation, round)) continue;
      ++count;
      sum += deviation;
      squares += deviation * deviation;
    }
    count = add_up(count).y;
    sum = add_up(sum).y;
    noise.update(count, sum, add_up(squares).y, round);
  }
  const double scale = noise.scale();
  double total = 0;
  for (int cell = first; cell < end; ++cell) total += (own[cell] - noise.mean) * scale;
  total = add_up(total).x - total;
  for (int cell = first; cell < end; ++cell)
    own[cell] = static_cast<float>(total += (own[cell] - noise.mean) * scale);
  __syncthreads();

  const int lane = threadIdx.x % warp_threads;
  Real* output = reinterpret_cast<Real*>(call.output) + row / search.trials * call.output_elements +
                 trial * PulseSearch::slots;
  for (int slot = threadIdx.x / warp_threads; slot < PulseSearch::slots; slot += warps) {
    Boxcar best = best_boxcar(totals, slot * cells.in_slot + lane, (slot + 1) * cells.in_slot,
                              warp_threads, cells.widest);
    for (int distance = warp_threads / 2; distance > 0; distance /= 2) {
      best.keep_better({__shfl_down_sync(~0U, best.snr, distance),
                        __shfl_down_sync(~0U, best.start, distance),
                        __shfl_down_sync(~0U, best.width, distance)});
    }
    if (lane == 0) store_boxcar(best, cells, search.trials, output + slot);
  }
}

template <class Real>
void launch_pulses(const RoutineCall& call) {
  pulse_kernel<Real>
      <<<call.frames * call.channels, block_threads, (call.elements + 1) * sizeof(float),
         call.stream>>>(call, call.arguments<PulseSearch>());
  check(cudaGetLastError(), "start looking for pulses");
}

}  // namespace

void add_pulses_cuda(RoutineKernels& kernels) {
  kernels["pulses"] = by_precision<launch_pulses<float>, launch_pulses<double>>;
}

}  // namespace spectrad::stages
