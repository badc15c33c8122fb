// Chooses which of the fused kernels does a transform, and how their threads share it out. It makes
// no call to CUDA.
#pragma once

#include <vector>

#include "pipeline/cuda/gpu_limits.hpp"
#include "pipeline/graph/fusion.hpp"

namespace spectrad {

// How the threads of a block share out transforms of one size. fft.inc reads it as constants.
struct Shape {
  int size = 0;
  std::vector<int> radices;  // One for each stage.
  int threads = 1;           // Of one transform.
  int lanes = 1;             // Transforms in a block.
  int blocks = 1;            // That the compiler has to leave room for on a processor.

  // Each of these saves instructions or waiting, and costs registers.
  bool prefetches = false;  // The next frame's samples are loaded during this one's transform.
  bool keeps_weights = true;
  bool keeps_twiddles = true;

  bool warms = false;  // The next frame's samples are only fetched into the cache.

  int least_lane_values = 0;  // What a down-converter needs of the transform's shared memory.

  int values_in(int radix) const;  // That a thread has in a stage.
  int most_values() const;
  int lane_values() const;  // In shared memory, with their padding.
  int block_threads() const { return lanes * threads; }
  int shared_bytes() const { return lanes * lane_values() * 8; }
};

struct KernelChoice {
  // Each has a file of its name.
  enum class Kind { whole, cluster, two_passes };

  Kind kind = Kind::whole;
  Shape first;   // The whole frame, or else its columns.
  Shape second;  // Its rows.
  int cluster_blocks = 1;
  int columns = 0;    // That the first of two passes transforms. Real ones go in pairs.
  int kept_rows = 0;  // Between two passes.
};

// `why_not_fused` must have had nothing against it.
KernelChoice choose_kernel(const Fusion& fusion, const GpuLimits& gpu);

}  // namespace spectrad
