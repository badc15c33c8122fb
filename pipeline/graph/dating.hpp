// The time of a sample, and the clock that it was taken from.
#pragma once

#include <optional>

#include "pipeline/base/timestamp.hpp"

namespace spectrad {

enum class TimeSource { sender, config, arrival };

struct Dating {
  std::optional<Timestamp> time;
  TimeSource clock = TimeSource::arrival;

  Dating after(Count samples, double sample_rate) const {
    return {time ? time->after(samples, sample_rate) : std::nullopt, clock};
  }
};

// What a device knows of the time: when one sample of the segment was taken.
struct SampleClock {
  SampleIndex sample = 0;
  Timestamp time;
};

}  // namespace spectrad
