#include "pipeline/cuda/primitives.hpp"

#include "pipeline/cuda/check.hpp"
#include "pipeline/cuda/each_index.cuh"
#include "pipeline/cuda/load.cuh"
#include "pipeline/cuda/matrix_product.hpp"
#include "pipeline/device/weighing.hpp"
#include "pipeline/graph/primitives.hpp"

namespace spectrad {
namespace {

constexpr int block_threads = 256;
constexpr int warp_threads = 32;

__device__ Count thread_index() {
  return Count{blockIdx.x} * block_threads + threadIdx.x;
}

// `lanes` threads share each sum: one, a warp or a block. Here `along.inner` counts reals.
template <class Real, int lanes>
__global__ void __launch_bounds__(block_threads)
    sum_kernel(const Real* values, Real* output, SumAlong along, Count sums, bool skips_nans) {
  const Count index = min(thread_index() / lanes, sums - 1);
  const Count lane = threadIdx.x % lanes;
  values += index / along.inner * along.terms * along.inner + index % along.inner;
  double sum = 0;
  int counted = 0;
  for (Count term = lane; term < along.terms; term += lanes) {
    const Real value = values[term * along.inner];
    if (skips_nans && isnan(value)) continue;
    sum += value;
    ++counted;
  }
  for (int distance = warp_threads / 2; lanes > 1 && distance > 0; distance /= 2) {
    sum += __shfl_down_sync(~0U, sum, distance);
    counted += __shfl_down_sync(~0U, counted, distance);
  }
  if constexpr (lanes == block_threads) {
    __shared__ double2 of_warps[block_threads / warp_threads];
    if (lane % warp_threads == 0)
      of_warps[lane / warp_threads] = {sum, static_cast<double>(counted)};
    __syncthreads();
    for (int warp = 1; lane == 0 && warp < block_threads / warp_threads; ++warp) {
      sum += of_warps[warp].x;
      counted += static_cast<int>(of_warps[warp].y);
    }
  }
  if (lane == 0 && thread_index() / lanes < sums)
    output[index] = static_cast<Real>(along.result(sum, counted));
}

template <class Real>
void launch_sum(const RoutineCall& call) {
  auto along = call.arguments<SumAlong>();
  along.inner *= call.source.format.complex ? 2 : 1;
  const Count sums = call.frames * call.output_channels * call.output_elements *
                     (call.source.format.complex ? 2 : 1);
  // Where the terms of a sum lie close together, neighbouring threads should read neighbouring
  // terms.
  const int lanes = along.inner >= 8 || along.terms < 32 ? 1
                    : along.terms < 4096                 ? warp_threads
                                                         : block_threads;
  const auto kernel = lanes == 1              ? sum_kernel<Real, 1>
                      : lanes == warp_threads ? sum_kernel<Real, warp_threads>
                                              : sum_kernel<Real, block_threads>;
  kernel<<<divide_up(sums * lanes, block_threads), block_threads, 0, call.stream>>>(
      call.input<Real>(), reinterpret_cast<Real*>(call.output), along, sums,
      call.routine->nans_are_missing);
  check(cudaGetLastError(), "start a sum along an axis");
}

template <class Real>
__global__ void __launch_bounds__(block_threads)
    gather_kernel(const __grid_constant__ RoutineCall call, GatherRows gather) {
  const Count index = thread_index();
  const Count frame_values = call.output_channels * call.output_elements;
  if (index >= call.frames * frame_values) return;
  const Count row = index % frame_values / gather.row_elements;
  const Count element = call.table<std::uint32_t>(0)[row % gather.rows] * gather.row_elements +
                        index % gather.row_elements;
  const Count channel = row / gather.rows * gather.channels.inputs + element / call.elements;
  const Source& source = call.source;
  const Count indices[1] = {
      source.index(source.position(index / frame_values, element % call.elements), channel)};
  Value<Real> values[1];
  read_calibrated(source, channel, indices, values);
  store_value(call.output, index, values[0], source.format.complex);
}

template <class Real>
void launch_gather(const RoutineCall& call) {
  const Count values = call.frames * call.output_channels * call.output_elements;
  gather_kernel<Real><<<divide_up(values, block_threads), block_threads, 0, call.stream>>>(
      call, call.arguments<GatherRows>());
  check(cudaGetLastError(), "start gathering rows");
}

// A block turns a square of 32 arrays by 32 values.
template <class Real>
__global__ void __launch_bounds__(block_threads)
    series_kernel(const __grid_constant__ RoutineCall call, Count values) {
  constexpr int side = warp_threads;
  constexpr int steps = side * side / block_threads;
  __shared__ Real tile[side][side + 1];
  const Count length = call.output_elements;
  const Count across = divide_up(values, side);
  const Count first = blockIdx.x % across * side;
  const Count channel = blockIdx.x / across % call.channels;
  const Count time = blockIdx.x / across / call.channels * side;
  const int x = threadIdx.x % side;
  const int y = threadIdx.x / side * steps;
  Count indices[steps];
#pragma unroll
  for (int step = 0; step < steps; ++step) {
    const Count element = min(time + y + step, length - 1) * values + min(first + x, values - 1);
    indices[step] = call.source.index(call.source.position(0, element), channel);
  }
  Value<Real> read[steps];
  read_calibrated(call.source, channel, indices, read);
#pragma unroll
  for (int step = 0; step < steps; ++step) tile[y + step][x] = read[step].real;
  __syncthreads();
  for (int row = y; row < y + steps && first + row < values && time + x < length; ++row)
    reinterpret_cast<Real*>(call.output)[(channel * values + first + row) * length + time + x] =
        tile[x][row];
}

template <class Real>
void launch_series(const RoutineCall& call) {
  const Count values = call.routine->filter.step;
  const Count blocks = call.channels * divide_up(values, warp_threads) *
                       divide_up(call.output_elements, warp_threads);
  series_kernel<Real><<<blocks, block_threads, 0, call.stream>>>(call, values);
  check(cudaGetLastError(), "start making series of arrays");
}

}  // namespace

RoutineKernels cuda_primitives() {
  RoutineKernels kernels = weighing::kernels<OnGpu>();
  kernels.insert({{"sum_along", by_precision<launch_sum<float>, launch_sum<double>>},
                  {"gather_rows", by_precision<launch_gather<float>, launch_gather<double>>},
                  {"as_series", by_precision<launch_series<float>, launch_series<double>>},
                  {"matrix_product", launch_matrix_product}});
  return kernels;
}

}  // namespace spectrad
