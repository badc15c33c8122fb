// What the daemon and `spectrad-radio` say to each other. That program runs one of SoapySDR's
// drivers, so that a driver which crashes or hangs takes nothing else with it.
//
// Both send records on one stream socket. The daemon's first has all the radio's settings as JSON,
// and each later one has a change. The program answers each with `done` or `refused`, and sends
// samples between its answers.
#pragma once

#include <cstdint>

namespace spectrad::radio_link {

constexpr int descriptor = 3;  // In the program.
constexpr std::uint32_t most_bytes = 16U << 20U;

enum class Kind : std::uint32_t {
  settings,
  samples,
  done,          // `number` counts the samples that it has passed over.
  refused,       // The bytes say why. The radio goes on, unless they were its first settings.
  failed,        // The bytes say why, and the program ends.
  other_format,  // The bytes name the radio's native format as SoapySDR does, and the program ends.
};

struct Record {
  Kind kind = Kind::settings;
  std::uint32_t bytes = 0;  // That follow it.
  std::int64_t number = 0;  // For samples, the time of the first in nanoseconds.
  std::uint32_t has_time = 0;
  std::uint32_t follows_overflow = 0;
};

}  // namespace spectrad::radio_link
