#include "pipeline/cuda/check.hpp"
#include "pipeline/cuda/load.cuh"
#include "pipeline/stages/dedisperse/overlap_save.hpp"
#include "pipeline/stages/dedisperse/tree_sums.hpp"

namespace spectrad::stages {
namespace {

constexpr int block_threads = 128;
constexpr int tile_length = 8 * block_threads;

template <class Kernel>
__global__ void __launch_bounds__(block_threads)
    row_kernel(const __grid_constant__ Kernel kernel, unsigned tiles, Count length) {
  const Count first = Count{blockIdx.x % tiles} * tile_length;
  kernel(blockIdx.x / tiles, first + threadIdx.x, min(first + tile_length, length), block_threads);
}

template <class Real>
struct ReadBlocks {
  SampleBlocks blocks;
  Source source;
  Value<Real>* values;

  __device__ void operator()(Count block, Count first, Count end, Count step) const {
    const Count channel = blocks.channel(block);
    const Count start = blocks.start(block);
    for (Count time = first; time < end; time += step) {
      const Count indices[1] = {source.index(source.position(0, start + time), channel)};
      Value<Real> read[1] = {};
      if (start + time < blocks.run) read_calibrated(source, channel, indices, read);
      values[block * blocks.size + time] = read[0];
    }
  }
};

struct RowsOnGpu {
  template <class Kernel>
  static void rows(const Kernel& kernel, Count count, Count length, const RoutineCall& call) {
    const Count tiles = divide_up(length, tile_length);
    row_kernel<<<count * tiles, block_threads, 0, call.stream>>>(kernel, tiles, length);
    check(cudaGetLastError(), "start dedispersing");
  }

  template <class Real>
  static void read(const SampleBlocks& blocks, const RoutineCall& call, Real* values) {
    rows(ReadBlocks<Real>{blocks, call.source, reinterpret_cast<Value<Real>*>(values)},
         blocks.numbers.count, blocks.size, call);
  }
};

}  // namespace

void add_dedisperse_cuda(RoutineKernels& kernels) {
  kernels["overlap_save"] =
      by_precision<overlap_save<float, RowsOnGpu>, overlap_save<double, RowsOnGpu>>;
  kernels["tree_sums"] =
      by_precision<TreeSums<float, RowsOnGpu>::run, TreeSums<double, RowsOnGpu>::run>;
}

}  // namespace spectrad::stages
