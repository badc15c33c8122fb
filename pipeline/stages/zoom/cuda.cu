// `zoom` in one kernel. The samples are seen as rows of `decimate`. A group of threads makes a
// strip of values: each thread goes down some of the columns, whose samples serve all the strip.
#include "pipeline/cuda/check.hpp"
#include "pipeline/cuda/load.cuh"
#include "pipeline/stages/zoom/mixer.hpp"

namespace spectrad::stages {
namespace {

constexpr int block_threads = 256;
constexpr int chunk = 8;  // Samples in flight.
constexpr int single_strip = 16;
constexpr int most_tile_columns = 16;

// Tiles are the faster way, but a large `decimate` leaves few of them. They are then used only if
// there are enough to fill a GPU, as with many bands.
constexpr Count small_decimation = 128;
constexpr Count enough_tiles = 128;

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

template <class Real>
__device__ __forceinline__ void read_mixed(const RoutineCall& call, ZoomMixer mixer, Count channel,
                                           const Count (&samples)[chunk],
                                           Value<Real> (&values)[chunk]) {
  Count indices[chunk];
#pragma unroll
  for (int step = 0; step < chunk; ++step)
    indices[step] = call.source.index(call.source.position(0, samples[step]), channel);
  read_calibrated(call.source, channel, indices, values);
#pragma unroll
  for (int step = 0; step < chunk; ++step) {
    const auto [cosine, sine] = phasor_at(mixer, call.first_sample + samples[step], Real{});
    const auto [real, imaginary] = values[step];
    values[step] = {real * cosine - imaginary * sine, real * sine + imaginary * cosine};
  }
}

template <class Real, int strip>
__device__ __forceinline__ void add_column(const RoutineCall& call, Count decimate, ZoomMixer mixer,
                                           Count channel, Count start, int rows,
                                           const Real* weights, Value<Real> (&sums)[strip]) {
  for (int row = 0; row < rows; row += chunk) {
    Count samples[chunk];
#pragma unroll
    for (int step = 0; step < chunk; ++step)
      samples[step] = start + min(row + step, rows - 1) * decimate;
    Value<Real> values[chunk];
    read_mixed(call, mixer, channel, samples, values);
    add_taps<true>(values, row, Zoom::taps, weights, decimate, sums);
  }
}

// Each column is summed by itself first, so that a long filter's rounding errors do not pile up.
template <class Real, int strip>
__device__ __forceinline__ void add_strip(const Value<Real> (&more)[strip],
                                          Value<Real> (&sums)[strip]) {
#pragma unroll
  for (int value = 0; value < strip; ++value) {
    sums[value].real += more[value].real;
    sums[value].imaginary += more[value].imaginary;
  }
}

// Adds up the sums of each group's threads, by way of the shared memory `parts`.
template <class Real, int strip>
__device__ __forceinline__ void write_totals(const RoutineCall& call, unsigned row,
                                             Count block_first, int group,
                                             const Value<Real> (&sums)[strip], Value<Real>* parts) {
  constexpr int pitch = block_threads + 1;
  const Count values = call.output_elements;
#pragma unroll
  for (int value = 0; value < strip; ++value) parts[value * pitch + threadIdx.x] = sums[value];
  __syncthreads();
  for (int value = threadIdx.x;
       value < block_threads / group * strip && block_first + value < values;
       value += block_threads) {
    Value<Real> total{};
    for (int member = 0; member < group; ++member) {
      const Value<Real> part = parts[value % strip * pitch + value / strip * group + member];
      total = {total.real + part.real, total.imaginary + part.imaginary};
    }
    reinterpret_cast<Value<Real>*>(call.output)[row * values + block_first + value] = total;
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
    add_strip(more, sums);
  }

  __shared__ Value<Real> parts[strip * (block_threads + 1)];
  write_totals(call, row, block_first, group, sums, parts);
}

// Most of the work above is mixing, since the strips overlap. Here a block
// mixes a few columns of all its rows into shared memory, and each thread then filters one column
// of one strip.
__global__ void __launch_bounds__(block_threads, 2)
    tiled_zoom_kernel(const __grid_constant__ RoutineCall call, const Zoom zoom, int group,
                      unsigned row_blocks) {
  constexpr int strip = single_strip;
  constexpr int strip_rows = strip + Zoom::taps - 1;
  __shared__ Value<float> tile[(strip + 1) * block_threads + (Zoom::taps + 4) * most_tile_columns];
  // A row of padding after each strip keeps the threads of a warp out of each other's banks.
  const auto place_of = [group](int row) { return (row + row / strip) * group; };

  const unsigned row = blockIdx.x / row_blocks;
  const Count channel = row / static_cast<unsigned>(zoom.bands);
  const ZoomMixer mixer(call, row % static_cast<unsigned>(zoom.bands));
  const auto decimate = static_cast<int>(zoom.decimate);
  const int strips = block_threads / group;
  const int own = threadIdx.x / group;
  const Count block_first = Count{blockIdx.x % row_blocks} * strips * strip;
  const int rows = strips * strip + Zoom::taps - 1;
  const int last_row = min(Count{rows}, call.output_elements - block_first + Zoom::taps - 1) - 1;
  Value<float>* own_column = tile + threadIdx.x % group;

  Value<float> sums[strip] = {};
  for (int first_column = 0; first_column < decimate; first_column += group) {
    const int column = first_column + threadIdx.x % group;
    const bool works = own < strips && column < decimate;
    for (int first = own; works && first < rows; first += chunk * strips) {
      Count samples[chunk];
#pragma unroll
      for (int step = 0; step < chunk; ++step)
        samples[step] = (block_first + min(first + step * strips, last_row)) * decimate + column;
      Value<float> values[chunk];
      read_mixed(call, mixer, channel, samples, values);
#pragma unroll
      for (int step = 0; step < chunk; ++step) {
        if (first + step * strips < rows)
          own_column[place_of(first + step * strips)] = values[step];
      }
    }
    __syncthreads();
    if (works) {
      Value<float> values[strip_rows];
#pragma unroll
      for (int step = 0; step < strip_rows; ++step)
        values[step] = own_column[own * (strip + 1) * group + place_of(step)];
      Value<float> more[strip] = {};
      add_taps<true>(values, 0, Zoom::taps, call.table<float>(Zoom::filter_table) + column,
                     decimate, more);
      add_strip(more, sums);
    }
    __syncthreads();
  }
  write_totals(call, row, block_first, group, sums, tile);
}

template <int strip, class Kernel>
void launch(const RoutineCall& call, Kernel kernel, int group) {
  const Count row_blocks = divide_up(call.output_elements, block_threads / group * strip);
  kernel<<<row_blocks * call.output_channels, block_threads, 0, call.stream>>>(
      call, call.arguments<Zoom>(), group, row_blocks);
  check(cudaGetLastError(), "start zooming");
}

void launch_zoom(const RoutineCall& call) {
  const Count decimate = call.arguments<Zoom>().decimate;
  const Count tiles = call.output_channels * (call.output_elements / block_threads);
  if (call.precision == Precision::single &&
      (decimate <= small_decimation || tiles >= enough_tiles)) {
    const Count columns = divide_up(decimate, divide_up(decimate, most_tile_columns));
    return launch<single_strip>(call, tiled_zoom_kernel, static_cast<int>(columns));
  }
  // The largest group that leaves few of its threads idle in their last column.
  int group = block_threads;
  while (8 * round_up(decimate, group) > 9 * decimate) group /= 2;
  if (call.precision == Precision::dual) return launch<1>(call, zoom_kernel<double, 1>, group);
  launch<single_strip>(call, zoom_kernel<float, single_strip>, group);
}

}  // namespace

void add_zoom_cuda(RoutineKernels& kernels) {
  kernels["zoom"] = launch_zoom;
}

}  // namespace spectrad::stages
