// The oscillator that mixes one band of `zoom` down, on either device.
#pragma once

#include "pipeline/device/routine_call.hpp"
#include "pipeline/stages/zoom/arguments.hpp"

namespace spectrad {

// In integers its phase is exact, at any index and on any device.
struct ZoomMixer {
  SPECTRAD_HOST_DEVICE ZoomMixer(const RoutineCall& call, Count band) {
    const std::uint32_t* words = call.table<std::uint32_t>(Zoom::step_table) + 2 * band;
    step = std::uint64_t{words[1]} << 32U | words[0];
  }

  // From -1 to 1, in units of pi.
  SPECTRAD_HOST_DEVICE double phase_at(SampleIndex sample) const {
    const std::uint64_t turns = step * static_cast<std::uint64_t>(sample);
    return static_cast<double>(static_cast<std::int64_t>(turns)) * -0x1p-63;
  }

  std::uint64_t step;
};

}  // namespace spectrad
