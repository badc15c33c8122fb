// Each element has a product of its own: weights [beams, channels] times values [channels, frames].
// In memory the elements lie side by side, which cuBLAS cannot read without a pass to turn them.
#include <cuda_pipeline.h>

#include "pipeline/cuda/check.hpp"
#include "pipeline/cuda/load.cuh"
#include "pipeline/cuda/matrix_product.hpp"
#include "pipeline/graph/primitives.hpp"

namespace spectrad {
namespace {

constexpr int block_threads = 256;
constexpr int beams_at_once = 8;   // A thread reads each value once for so many outputs,
constexpr int frames_at_once = 4;  // and each weight once for so many frames.

template <class Real>
__global__ void __launch_bounds__(block_threads)
    plain_product(const __grid_constant__ RoutineCall call, MatrixProduct matrix) {
  const Count thread = Count{blockIdx.x} * block_threads + threadIdx.x;
  const Count strips = divide_up(call.output_channels, beams_at_once);
  const Count element = thread % call.elements;
  const Count first_beam = thread / call.elements % strips * beams_at_once;
  const Count first_frame = thread / call.elements / strips * frames_at_once;
  if (first_frame >= call.frames) return;
  const bool complex = call.source.format.complex;
  const Count bin = element % matrix.bins;
  Value<Real> sums[frames_at_once][beams_at_once] = {};
  for (Count channel = 0; channel < call.channels; ++channel) {
    Value<Real> values[frames_at_once];
#pragma unroll
    for (int step = 0; step < frames_at_once; ++step) {
      const Count frame = min(first_frame + step, call.frames - 1);
      values[step] = load_value(
          call.input<Real>(), (frame * call.channels + channel) * call.elements + element, complex);
    }
#pragma unroll
    for (int lane = 0; lane < beams_at_once; ++lane) {
      const Count beam = min(first_beam + lane, call.output_channels - 1);
      const Value<Real> weight =
          load_value(call.table<Real>(0), (beam * call.channels + channel) * matrix.bins + bin,
                     matrix.parts == 2);
#pragma unroll
      for (int step = 0; step < frames_at_once; ++step) {
        Value<Real>& sum = sums[step][lane];
        const auto [real, imaginary] = values[step];
        sum = {fma(real, weight.real, fma(-imaginary, weight.imaginary, sum.real)),
               fma(real, weight.imaginary, fma(imaginary, weight.real, sum.imaginary))};
      }
    }
  }
#pragma unroll
  for (int step = 0; step < frames_at_once; ++step) {
#pragma unroll
    for (int lane = 0; lane < beams_at_once; ++lane) {
      if (first_frame + step >= call.frames || first_beam + lane >= call.output_channels) continue;
      const Count row = (first_frame + step) * call.output_channels + first_beam + lane;
      store_value(call.output, row * call.elements + element, sums[step][lane],
                  complex || matrix.parts == 2);
    }
  }
}

// On tensor cores, each warp of a block takes one element, and makes a tile of 32 beams by 32
// frames. One instruction does a patch of 8 by 8 for a step of 4 channels.
constexpr int warp_threads = 32;
constexpr int tile_elements = block_threads / warp_threads;
constexpr int tile_side = 32;
constexpr int patch_side = 8;
constexpr int patches = tile_side / patch_side;
constexpr int step_channels = 4;
constexpr int steps_in_flight = 4;
constexpr int least_tensor_generation = 80;

// These two are in shared memory. Their padding spreads the elements over its banks.
using StepTile = Value<float>[tile_elements][tile_side * step_channels + 2];  // [row][channel]
using SumsTile = Value<float>[tile_elements][patch_side * tile_side + 2];     // [beam][frame]

union SharedTiles {
  struct {
    StepTile weights;
    StepTile values;
  } steps[steps_in_flight];
  SumsTile sums;
};

// Tensor cores read only the first 11 bits of a number, so it is given as a high and a low part.
struct SplitValue {
  Value<float> high;
  Value<float> low;
};

__device__ __forceinline__ SplitValue split(Value<float> value) {
  const auto first_bits = [](float part) {
    return __uint_as_float(__float_as_uint(part) & 0xffffe000U);
  };
  const Value<float> high{first_bits(value.real), first_bits(value.imaginary)};
  return {high, {value.real - high.real, value.imaginary - high.imaginary}};
}

// Thread 4 g + t gives the weight of beam g and the value of frame g, both in channel t. It holds
// the sums of beam g in frames 2 t and 2 t + 1. A complex weight is a real matrix of 2 by 2.
__device__ __forceinline__ void add_patch(Value<float> weight, Value<float> value,
                                          Value<float> (&sums)[2]) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %4}, "
      "{%7, %8}, {%0, %1, %2, %3};"
      : "+f"(sums[0].real), "+f"(sums[1].real), "+f"(sums[0].imaginary), "+f"(sums[1].imaginary)
      : "r"(__float_as_uint(weight.real)), "r"(__float_as_uint(weight.imaginary)),
        "r"(__float_as_uint(-weight.imaginary)), "r"(__float_as_uint(value.real)),
        "r"(__float_as_uint(value.imaginary)));
#endif
}

using TileSums = Value<float>[patches][patches][2];  // By the beams' patch, and then the frames'.

// Tensor cores round towards zero, so each step is summed by itself, and then added as usual.
__device__ __forceinline__ void add_step(const Value<float>* weights, const Value<float>* values,
                                         Count beams, TileSums& sums) {
  SplitValue frames[patches];
#pragma unroll
  for (int across = 0; across < patches; ++across)
    frames[across] = split(values[across * warp_threads]);
#pragma unroll
  for (int down = 0; down < patches; ++down) {
    if (down * patch_side >= beams) break;
    const SplitValue weight = split(weights[down * warp_threads]);
#pragma unroll
    for (int across = 0; across < patches; ++across) {
      Value<float> more[2] = {};
      add_patch(weight.low, frames[across].high, more);
      add_patch(weight.high, frames[across].low, more);
      add_patch(weight.high, frames[across].high, more);
#pragma unroll
      for (int frame = 0; frame < 2; ++frame) {
        sums[down][across][frame].real += more[frame].real;
        sums[down][across][frame].imaginary += more[frame].imaginary;
      }
    }
  }
}

// What one thread copies of an array [rows, channels, width]: one channel of each step, in one row
// of each patch. The block's threads go along the width, so that they read whole sectors.
class Operand {
 public:
  __device__ Operand(const float* numbers, bool complex, Range rows, Count channels, Count width,
                     Count place)
      : complex_(complex), rows_(rows.count - within() / step_channels) {
    const Count parts = complex ? 2 : 1;
    const Count row = rows.first + within() / step_channels;
    next_ = numbers + ((row * channels + within() % step_channels) * width + place) * parts;
    step_stride_ = step_channels * width * parts;
    patch_stride_ = patch_side * channels * width * parts;
  }

  // It only begins the copies. What lies past the rows or the channels is made 0.
  __device__ __forceinline__ void fetch_next(Count channels_left, StepTile& tile) {
#pragma unroll
    for (int patch = 0; patch < patches; ++patch) {
      Value<float>* target = &tile[threadIdx.x % tile_elements][patch * warp_threads + within()];
      if (patch * patch_side >= rows_ || within() % step_channels >= channels_left) {
        *target = {};
      } else if (complex_) {
        __pipeline_memcpy_async(target, next_ + patch * patch_stride_, sizeof(Value<float>));
      } else {
        __pipeline_memcpy_async(&target->real, next_ + patch * patch_stride_, sizeof(float));
        target->imaginary = 0;
      }
    }
    next_ += step_stride_;
  }

 private:
  __device__ static int within() {
    return threadIdx.x / tile_elements;
  }

  bool complex_;
  int rows_;  // From the thread's first on.
  const float* next_;
  Count step_stride_;
  Count patch_stride_;
};

// The sums pass through shared memory a patch of beams at a time, to be written along the elements.
__device__ __forceinline__ void write_tile(const RoutineCall& call, const TileSums& sums,
                                           Range beams, Range frames, Count element, bool complex,
                                           SumsTile& tile) {
  const int lane = threadIdx.x % warp_threads;
  const int frame = threadIdx.x / tile_elements;
#pragma unroll
  for (int down = 0; down < patches; ++down) {
    __syncthreads();
#pragma unroll
    for (int own = 0; own < 2 * patches; ++own) {
      tile[threadIdx.x / warp_threads][lane / 4 * tile_side + own / 2 * patch_side + lane % 4 * 2 +
                                       own % 2] = sums[down][own / 2][own % 2];
    }
    __syncthreads();
    if (frame >= frames.count || element >= call.elements) continue;
    for (int beam = 0; beam < min(Count{patch_side}, beams.count - down * patch_side); ++beam) {
      const Count row =
          (frames.first + frame) * call.output_channels + beams.first + down * patch_side + beam;
      store_value(call.output, row * call.elements + element,
                  tile[threadIdx.x % tile_elements][beam * tile_side + frame], complex);
    }
  }
}

__global__ void __launch_bounds__(block_threads, 2)
    tensor_product(const __grid_constant__ RoutineCall call, MatrixProduct matrix,
                   unsigned beam_tiles, unsigned frame_tiles) {
  extern __shared__ SharedTiles shared[];
  const auto tile_in = [](unsigned tile, Count size) {
    return Range{Count{tile} * tile_side, min(Count{tile_side}, size - Count{tile} * tile_side)};
  };
  const Range beams = tile_in(blockIdx.x % beam_tiles, call.output_channels);
  const Range frames = tile_in(blockIdx.x / beam_tiles % frame_tiles, call.frames);
  const Count element =
      Count{blockIdx.x / beam_tiles / frame_tiles} * tile_elements + threadIdx.x % tile_elements;
  const bool has_complex_values = call.source.format.complex;
  Operand weights(call.table<float>(0), matrix.parts == 2, beams, call.channels, matrix.bins,
                  element % matrix.bins);
  Operand values(call.input<float>(), has_complex_values, frames, call.channels, call.elements,
                 min(element, call.elements - 1));

  const auto steps = static_cast<int>(divide_up(call.channels, step_channels));
  const auto fetch = [&](int step) {
    auto& tiles = shared->steps[step % steps_in_flight];
    if (step < steps) {
      weights.fetch_next(call.channels - step * step_channels, tiles.weights);
      values.fetch_next(call.channels - step * step_channels, tiles.values);
    }
    __pipeline_commit();
  };
  for (int step = 0; step < steps_in_flight - 1; ++step) fetch(step);
  TileSums sums = {};
  for (int step = 0; step < steps; ++step) {
    __pipeline_wait_prior(steps_in_flight - 2);
    __syncthreads();
    fetch(step + steps_in_flight - 1);  // Into the tiles that every warp has just done with.
    const auto& tiles = shared->steps[step % steps_in_flight];
    const int warp = threadIdx.x / warp_threads;
    const int lane = threadIdx.x % warp_threads;
    add_step(&tiles.weights[warp][lane], &tiles.values[warp][lane], beams.count, sums);
  }
  write_tile(call, sums, beams, frames, element, has_complex_values || matrix.parts == 2,
             shared->sums);
}

// False if the GPU cannot run the kernel. That goes by what it was compiled for, since a new GPU
// can also run the code for an old one.
bool prepare_tensor_product() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, tensor_product), "ask about a matrix product");
  if (attributes.ptxVersion < least_tensor_generation) return false;
  check(cudaFuncSetAttribute(tensor_product, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             sizeof(SharedTiles)),
        "give a matrix product its shared memory");
  return true;
}

template <class Real>
void launch_plain_product(const RoutineCall& call) {
  const Count threads = divide_up(call.frames, frames_at_once) *
                        divide_up(call.output_channels, beams_at_once) * call.elements;
  plain_product<Real><<<divide_up(threads, block_threads), block_threads, 0, call.stream>>>(
      call, call.arguments<MatrixProduct>());
}

void launch_single_product(const RoutineCall& call) {
  static const bool can_use_tiles = prepare_tensor_product();
  // A product of one patch's width or less would leave most of a tile empty.
  if (!can_use_tiles ||
      std::min({call.output_channels, call.channels, call.frames, call.elements}) <= patch_side)
    return launch_plain_product<float>(call);
  const Count beam_tiles = divide_up(call.output_channels, tile_side);
  const Count frame_tiles = divide_up(call.frames, tile_side);
  tensor_product<<<beam_tiles * frame_tiles * divide_up(call.elements, tile_elements),
                   block_threads, sizeof(SharedTiles), call.stream>>>(
      call, call.arguments<MatrixProduct>(), beam_tiles, frame_tiles);
}

}  // namespace

void launch_matrix_product(const RoutineCall& call) {
  by_precision<launch_single_product, launch_plain_product<double>>(call);
  check(cudaGetLastError(), "start a matrix product");
}

}  // namespace spectrad
