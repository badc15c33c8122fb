// What a capture does to samples that it cannot store as they are.
#pragma once

#include <complex>
#include <span>

#include "pipeline/graph/input_signal.hpp"

namespace spectrad {

// True if SigMF has a name for the way in which they lie, and so takes their bytes.
bool fits_sigmf(const InputSignal& signal);

// Some samples of whole granules, with their channels interleaved and their scale applied.
std::vector<float> as_floats(const InputSignal& signal, std::span<const std::byte> granules,
                             Range samples);

// Mixes a band down to 0 Hz, filters it, and keeps one sample in so many. Output n lies at the time
// of input n * `decimation`. It is flat over the middle half of its rate.
class BandExtractor {
 public:
  // `frequency` and `bandwidth` are in turns for each sample.
  BandExtractor(const InputSignal& signal, double frequency, double bandwidth);

  Count decimation() const { return decimation_; }

  // Takes more of `as_floats`. With none, the input has ended.
  std::vector<std::complex<float>> take(std::span<const float> values);

 private:
  const Count channels_;
  const bool is_complex_;
  const bool is_conjugated_;
  const double frequency_;
  const Count decimation_;
  std::vector<float> taps_;
  std::vector<std::complex<float>> mixed_;  // From the first that the next output needs.
  Count taken_ = 0;
};

}  // namespace spectrad
