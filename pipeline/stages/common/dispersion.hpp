// How long plasma delays a radio wave.
#pragma once

namespace spectrad {

// In seconds, for a DM of 1 pc/cm^3, at that frequency in Hz. The constant is TEMPO's, which
// catalogues of pulsars assume.
constexpr double dispersion_delay(double frequency) {
  return 1e12 / 2.41e-4 / (frequency * frequency);
}

}  // namespace spectrad
