// `zoom` in one kernel. The samples are seen as rows of `decimate`. A group of threads makes a
// strip of values: each thread goes down some of the columns, whose samples serve all the strip.
#include "pipeline/cuda/check.hpp"
#include "pipeline/cuda/load.cuh"
#include "pipeline/stages/zoom/mixer.hpp"

namespace spectrad::stages {
namespace {

constexpr int block_threads = 256;
constexpr int chunk = 8;  // Samples in flight.

__device__ __forceinline__ Value<float> phasor_at(ZoomMixer mixer, SampleIndex sample, float) {
  const auto turns = static_cast<int>(mixer.step * static_cast<std::uint64_t>(sample) >> 32);
  Value<float> phasor;
  sincospif(static_cast<float>(turns) * -0x1p-31F, &phasor.imaginary, &phasor.real);
  return phasor;
}

__device__ __forceinline__ Value<double> phasor_at(ZoomMixer mixer, SampleIndex sample, double) {
  Value<double> phasor;
  sincospi(mixer.phase_at(sample), &phasor.imaginary, &phasor.real);
  return phasor;
}

template <class Real, int strip>
__device__ __forceinline__ void add_column(const RoutineCall& call, Count decimate, ZoomMixer mixer,
                                           Count channel, Count start, int rows,
                                           const Real* weights, Value<Real> (&sums)[strip]) {
  const Source& source = call.source;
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
          phasor_at(mixer, call.first_sample + start + (row + step) * decimate, Real{});
      const auto [real, imaginary] = values[step];
      values[step] = {real * cosine - imaginary * sine, real * sine + imaginary * cosine};
    }
    add_taps<true>(values, row, Zoom::taps, weights, decimate, sums);
  }
}

template <class Real, int strip>
__global__ void __launch_bounds__(block_threads)
    zoom_kernel(const __grid_constant__ RoutineCall call, const Zoom zoom, int group,
                unsigned row_blocks) {
  const unsigned row = blockIdx.x / row_blocks;  // One band of one channel.
  const Count channel = row / static_cast<unsigned>(zoom.bands);
  const ZoomMixer mixer(call, row % static_cast<unsigned>(zoom.bands));
  const Count values = call.output_elements;
  const int groups = block_threads / group;
  const Count block_first = Count{blockIdx.x % row_blocks} * groups * strip;
  const Count first = block_first + threadIdx.x / group * strip;
  const auto rows = static_cast<int>(min(Count{strip}, values - first)) + Zoom::taps - 1;
  const Count decimate = zoom.decimate;

  Value<Real> sums[strip] = {};
  for (Count column = threadIdx.x % group; column < decimate && first < values; column += group) {
    Value<Real> more[strip] = {};
    add_column(call, decimate, mixer, channel, first * decimate + column, rows,
               call.table<Real>(Zoom::filter_table) + column, more);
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
  for (int value = threadIdx.x; value < groups * strip && block_first + value < values;
       value += block_threads) {
    Value<Real> total{};
    for (int member = 0; member < group; ++member) {
      const Value<Real> part = parts[value % strip][value / strip * group + member];
      total = {total.real + part.real, total.imaginary + part.imaginary};
    }
    reinterpret_cast<Value<Real>*>(call.output)[row * values + block_first + value] = total;
  }
}

template <class Real, int strip>
void launch(const RoutineCall& call) {
  const auto zoom = call.arguments<Zoom>();
  // The largest group that leaves few of its threads idle in their last column.
  int group = block_threads;
  while (8 * round_up(zoom.decimate, group) > 9 * zoom.decimate) group /= 2;
  const Count row_blocks = divide_up(call.output_elements, block_threads / group * strip);
  zoom_kernel<Real, strip><<<row_blocks * call.output_channels, block_threads, 0, call.stream>>>(
      call, zoom, group, row_blocks);
  check(cudaGetLastError(), "start zooming");
}

}  // namespace

void add_zoom_cuda(RoutineKernels& kernels) {
  kernels["zoom"] = [](const RoutineCall& call) {
    return call.precision == Precision::dual ? launch<double, 1>(call) : launch<float, 16>(call);
  };
}

}  // namespace spectrad::stages
