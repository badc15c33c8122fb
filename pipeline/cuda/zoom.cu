// `zoom` in one kernel. The samples are seen as rows of `decimate`. A group of threads makes a
// strip of values: each thread goes down some of the columns, whose samples serve all the strip.
#include "pipeline/cuda/check.hpp"
#include "pipeline/cuda/load.cuh"
#include "pipeline/cuda/sweep.hpp"

namespace spectrad {
namespace {

constexpr int block_threads = 256;
constexpr int chunk = 8;  // Samples in flight.

__device__ __forceinline__ Value<float> phasor_at(const Zoom& zoom, SampleIndex sample, float) {
  const auto turns = static_cast<int>(zoom.step * static_cast<std::uint64_t>(sample) >> 32);
  Value<float> phasor;
  sincospif(static_cast<float>(turns) * -0x1p-31F, &phasor.imaginary, &phasor.real);
  return phasor;
}

__device__ __forceinline__ Value<double> phasor_at(const Zoom& zoom, SampleIndex sample, double) {
  Value<double> phasor;
  sincospi(zoom.phase_at(sample), &phasor.imaginary, &phasor.real);
  return phasor;
}

template <class Real, int strip>
__device__ __forceinline__ void add_column(const ZoomCall& call, Count channel, Count start,
                                           int rows, const Real* weights,
                                           Value<Real> (&sums)[strip]) {
  const Source& source = call.source;
  const Count decimate = call.zoom.decimate;
  for (int row = 0; row < rows; row += chunk) {
    Count indices[chunk];
#pragma unroll
    for (int step = 0; step < chunk; ++step) {
      const Count sample = start + min(row + step, rows - 1) * decimate;
      indices[step] = source.index(source.position(0, sample), channel);
    }
    Value<Real> values[chunk];
    read_calibrated(source, channel, indices, values);
#pragma unroll
    for (int step = 0; step < chunk; ++step) {
      const auto [cosine, sine] =
          phasor_at(call.zoom, call.first_sample + start + (row + step) * decimate, Real{});
      const auto [real, imaginary] = values[step];
      values[step] = {real * cosine - imaginary * sine, real * sine + imaginary * cosine};
    }
    add_taps<true>(values, row, Zoom::taps, weights, decimate, sums);
  }
}

template <class Real, int strip>
__global__ void __launch_bounds__(block_threads)
    zoom_kernel(const __grid_constant__ ZoomCall call, int group) {
  const Count channel = blockIdx.y;
  const int groups = block_threads / group;
  const Count block_first = Count{blockIdx.x} * groups * strip;
  const Count first = block_first + threadIdx.x / group * strip;
  const auto rows = static_cast<int>(min(Count{strip}, call.values - first)) + Zoom::taps - 1;
  const Count decimate = call.zoom.decimate;

  Value<Real> sums[strip] = {};
  for (Count column = threadIdx.x % group; column < decimate && first < call.values;
       column += group) {
    Value<Real> more[strip] = {};
    add_column(call, channel, first * decimate + column, rows,
               reinterpret_cast<const Real*>(call.filter) + column, more);
#pragma unroll
    for (int value = 0; value < strip; ++value) {
      sums[value].real += more[value].real;
      sums[value].imaginary += more[value].imaginary;
    }
  }

  __shared__ Value<Real> parts[strip][block_threads + 1];
#pragma unroll
  for (int value = 0; value < strip; ++value) parts[value][threadIdx.x] = sums[value];
  __syncthreads();
  for (int value = threadIdx.x; value < groups * strip && block_first + value < call.values;
       value += block_threads) {
    Value<Real> total{};
    for (int member = 0; member < group; ++member) {
      const Value<Real> part = parts[value % strip][value / strip * group + member];
      total = {total.real + part.real, total.imaginary + part.imaginary};
    }
    reinterpret_cast<Value<Real>*>(call.target)[channel * call.values + block_first + value] =
        total;
  }
}

template <class Real, int strip>
void launch(const ZoomCall& call, cudaStream_t stream) {
  // The largest group that leaves few of its threads idle in their last column.
  int group = block_threads;
  while (8 * round_up(call.zoom.decimate, group) > 9 * call.zoom.decimate) group /= 2;
  const dim3 blocks(divide_up(call.values, block_threads / group * strip), call.channels);
  zoom_kernel<Real, strip><<<blocks, block_threads, 0, stream>>>(call, group);
  check(cudaGetLastError(), "start zooming");
}

}  // namespace

void launch_zoom(const ZoomCall& call, cudaStream_t stream) {
  if (call.precision == Precision::dual) return launch<double, 1>(call, stream);
  launch<float, 16>(call, stream);
}

}  // namespace spectrad
