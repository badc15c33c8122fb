// Mixes a band down to 0 Hz, filters it, and keeps every so many samples.
#pragma once

#include <vector>

#include "pipeline/base/basics.hpp"

namespace spectrad {

// Value m is the sum over k of filter[k] * x[n] * exp(-2 pi j * step * n / 2^64), where n is
// the index in the stream of sample m * decimate + k.
struct Zoom {
  static constexpr int taps = 56;  // The filter is so many times `decimate` long.
  static constexpr double flat_share = 0.8;

  Count decimate = 1;
  std::uint64_t step = 0;  // In integers the phase is exact, at any index and on any device.

  Count samples_for(Count values) const { return (values - 1 + taps) * decimate; }
  Count values_in(Count samples) const { return samples / decimate + 1 - taps; }
  Count delay() const { return taps / 2 * decimate; }

  // From -1 to 1, in units of pi.
  SPECTRAD_HOST_DEVICE double phase_at(SampleIndex sample) const {
    const std::uint64_t turns = step * static_cast<std::uint64_t>(sample);
    return static_cast<double>(static_cast<std::int64_t>(turns)) * -0x1p-63;
  }

  std::vector<double> filter() const;

  bool operator==(const Zoom&) const = default;
};

struct InputSignal;

// The band around that absolute frequency. Throws Refusal, which continues the stage's name.
Zoom plan_zoom(const InputSignal& signal, double frequency, Count decimate);

// Whether the flat share of the band lies within that of the signal.
bool stays_within(const InputSignal& signal, double frequency, Count decimate);

}  // namespace spectrad
