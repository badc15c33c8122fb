// Sums the products of all pairs of channels over many frames, as matrix products on tensor cores.
//
// Those take half precision, which has 11 bits. So each value is scaled by a power of two and split
// into a high and a low half, and three of the four products of those are added. Whole numbers of 8
// bits need no split, and their sums are exact.
#pragma once

#include <optional>

#include "pipeline/cuda/blas.hpp"
#include "pipeline/device/backend.hpp"

namespace spectrad {

class Correlators {
 public:
  Correlators(Backend& backend, cudaStream_t stream) : backend_(backend), stream_(stream) {}

  std::unique_ptr<Fused> plan(const Correlation& correlation, Count batch_bytes);

 private:
  class Launcher;

  Backend& backend_;
  cudaStream_t stream_;
  std::optional<Blas> blas_;
  Scratch matrices_;
};

}  // namespace spectrad
