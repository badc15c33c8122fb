// The phase that mixes each channel of a filter bank down to 0 Hz. The sweep after the transform
// applies it, on either device.
#pragma once

#include "pipeline/base/basics.hpp"

namespace spectrad {

// A transform measures phases from the start of its frame. Turning each bin back by what its
// frequency has advanced since the stream's sample 0 gives all frames one origin. The arithmetic is
// in integers, so it is exact at any sample index.
struct BinMixer {
  Count bins = 1;    // The length of the transform.
  Count period = 1;  // The samples of the stream in which bin 1 makes one turn.
  Count delay = 0;   // The samples from a frame's first one to where its first value is centred.

  // The bins from this one on stand for negative frequencies.
  SPECTRAD_HOST_DEVICE Count first_negative() const { return (bins + 1) / 2; }

  // The angle for a frame that begins at `sample`, in units of pi.
  SPECTRAD_HOST_DEVICE double phase_at(Count bin, SampleIndex sample) const {
    const Count cycles = bin < first_negative() ? bin : bin - bins;
    const Count advance = cycles * (sample % period + delay) % period;
    return -2 * static_cast<double>(advance) / static_cast<double>(period);
  }

  bool operator==(const BinMixer&) const = default;
};

}  // namespace spectrad
