// Unpacks, windows and transforms a frame of complex samples in four trips through the processor's
// cache. It is for the fused path, where it is faster than FFTW because it leaves the bins
// unsorted: their sums are sorted once for many frames.
#pragma once

#include "pipeline/device/backend.hpp"

namespace spectrad {

class VectorFft {
 public:
  // For powers of two, common formats, and processors with vectors of eight floats.
  static bool suits(const Fusion& fusion);

  VectorFft(const Fusion& fusion, Backend& backend);

  // The floats that each of the two parts of a spectrum needs. Some are padding, and hold anything.
  Count places() const { return places_; }

  // `real` and `imaginary` are aligned to 32 bytes. `next_samples` are only fetched into the cache.
  void run(const std::byte* samples, const std::byte* next_samples, const float* window,
           float offset, float gain, float* real, float* imaginary) const;

  // From a value for each place to one for each bin.
  void sort(const float* unsorted, float* sorted) const;

  struct Call;

 private:
  const Count size_;
  const Count places_;
  const Count sample_bytes_;
  void (*first_pass_)(const Call&) = nullptr;
  Buffer turns_;
  Buffer lane_turns_;
  Buffer bins_;
};

}  // namespace spectrad
