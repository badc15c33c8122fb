#include "pipeline/base/vectors.hpp"
#include "pipeline/cpu/sweep.hpp"
#include "pipeline/stages/dedisperse/overlap_save.hpp"
#include "pipeline/stages/dedisperse/tree_sums.hpp"

namespace spectrad::stages {
namespace {

struct RowsOnCpu {
  template <class Kernel>
  SPECTRAD_VECTORISED static void rows(const Kernel& kernel, Count count, Count length,
                                       const RoutineCall& /*call*/) {
    for (Count row = 0; row < count; ++row) kernel(row, 0, length, 1);
  }

  template <class Real>
  static void read(const SampleBlocks& blocks, const RoutineCall& call, Real* values) {
    for (Count block = 0; block < blocks.numbers.count; ++block, values += 2 * blocks.size) {
      const Count count = std::min(blocks.size, blocks.run - blocks.start(block));
      read_on_cpu(call.source, 0, blocks.channel(block), {blocks.start(block), count}, true,
                  values);
      std::fill(values + 2 * count, values + 2 * blocks.size, 0);
    }
  }
};

}  // namespace

void add_dedisperse_cpu(RoutineKernels& kernels) {
  kernels["overlap_save"] =
      by_precision<overlap_save<float, RowsOnCpu>, overlap_save<double, RowsOnCpu>>;
  kernels["tree_sums"] =
      by_precision<TreeSums<float, RowsOnCpu>::run, TreeSums<double, RowsOnCpu>::run>;
}

}  // namespace spectrad::stages
