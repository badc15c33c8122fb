// The filter bank's routine on a GPU: it unpacks samples, and adds up each frame's taps. A thread
// keeps one element and makes a strip of frames, whose taps are mostly the same samples, read once.
#include "pipeline/cuda/check.hpp"
#include "pipeline/cuda/load.cuh"
#include "pipeline/device/routine_call.hpp"

namespace spectrad::stages {
namespace {

constexpr int block_threads = 256;
constexpr int chunk = 8;  // Samples in flight.

// A row is a frame's length of samples. With a strip of more than one, frames are a row apart.
template <class Real, int strip, bool complex>
__global__ void __launch_bounds__(block_threads)
    polyphase_kernel(const __grid_constant__ RoutineCall call) {
  const auto size = static_cast<unsigned>(call.output_elements);
  const unsigned thread = blockIdx.x * block_threads + threadIdx.x;
  const unsigned element = thread % size;
  const unsigned channel = thread / size % static_cast<unsigned>(call.channels);
  const Count first = thread / size / static_cast<unsigned>(call.channels) * strip;
  if (first >= call.frames) return;

  const Source& source = call.source;
  const auto taps = static_cast<int>(static_cast<unsigned>(call.elements) / size);
  const int frames = min(Count{strip}, call.frames - first);
  const int rows = frames + taps - 1;
  const Real* weights = call.table<Real>(0) + element;
  const Count start = source.position(first, element);
  const Count row_stride = size * source.element_stride;
  Value<Real> sums[strip] = {};
  for (int row = 0; row < rows; row += chunk) {
    Count indices[chunk];
#pragma unroll
    for (int step = 0; step < chunk; ++step) {
      indices[step] = source.index(start + min(row + step, rows - 1) * row_stride, channel);
    }
    Value<Real> values[chunk];
    read_calibrated(source, channel, indices, values);
    add_taps<complex>(values, row, taps, weights, size, sums);
  }
#pragma unroll
  for (int frame = 0; frame < strip; ++frame) {
    if (frame >= frames) break;
    const Count index = ((first + frame) * call.channels + channel) * size + element;
    if (complex) {
      reinterpret_cast<Value<Real>*>(call.output)[index] = sums[frame];
    } else {
      reinterpret_cast<Real*>(call.output)[index] = sums[frame].real;
    }
  }
}

template <class Real, int strip>
void launch(const RoutineCall& call) {
  const Count threads = divide_up(call.frames, strip) * call.channels * call.output_elements;
  const auto kernel = call.source.format.complex ? polyphase_kernel<Real, strip, true>
                                                 : polyphase_kernel<Real, strip, false>;
  kernel<<<divide_up(threads, block_threads), block_threads, 0, call.stream>>>(call);
  check(cudaGetLastError(), "start a filter bank");
}

// Double precision is for checking, and has the plain form alone, which keeps the build short.
void launch_polyphase(const RoutineCall& call) {
  const bool row_apart =
      call.source.frame_stride == call.output_elements * call.source.element_stride;
  if (call.precision == Precision::dual) return launch<double, 1>(call);
  return row_apart ? launch<float, 16>(call) : launch<float, 1>(call);
}

}  // namespace

void add_polyphase_cuda(RoutineKernels& kernels) {
  kernels["polyphase"] = launch_polyphase;
}

}  // namespace spectrad::stages
