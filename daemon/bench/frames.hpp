// The frames of the benchmark's large workloads, and what their transforms have to be, worked out
// from the definition.
#pragma once

#include <complex>

#include "daemon/engine/delivery.hpp"
#include "pipeline/graph/sample_format.hpp"

namespace spectrad {

// An FFT over all axes of noise that is the same in every frame. Channels are planar.
struct Workload {
  std::string name;
  SampleFormat format;  // Of signed bytes, of 16-bit counts, or of floats.
  Count channels = 1;
  std::vector<Count> shape;
  bool in_double = false;
  bool magnitude = false;
  Count peer_batch = 1;  // 0 if CuPy is not to run it.

  Count samples() const;  // Of one channel, as are
  Count bins() const;     // these.
  Count last_bins() const { return format.complex ? shape.back() : shape.back() / 2 + 1; }
  Count frame_bytes() const { return format.bytes_of(samples() * channels); }
  Count result_bytes() const {
    return bins() * channels * (in_double ? 8 : 4) * (magnitude ? 1 : 2);
  }

  // Both the offset and the room are whole numbers.
  void fill(Count offset, std::span<std::byte> room) const;
};

class Reference {
 public:
  explicit Reference(Workload workload);

  // Within a result, in ascending order.
  const std::vector<Count>& places() const { return places_; }

  // Each throws unless the error is within the precision's tolerance. The first takes the values
  // at `places`; the second also checks Parseval's sum.
  void verify(const std::vector<std::complex<double>>& values) const;
  void verify(const Results& results) const;

 private:
  void add_channel(Count channel);

  const Workload workload_;
  const double tolerance_;
  std::vector<Count> places_;
  std::vector<std::complex<double>> values_;
  std::vector<double> energies_;  // Of each channel's samples.
};

}  // namespace spectrad
