// A moment that a stage counts time from: a time in UTC, or a place in the stream.
#pragma once

#include "pipeline/base/options.hpp"
#include "pipeline/graph/dating.hpp"

namespace spectrad {

struct Moment {
  Count is_utc = 0;
  Timestamp time;
  SampleIndex sample = 0;  // If it is not UTC, it is so many seconds after that sample.
  double seconds = 0;

  // From this moment to `later` samples after the stream's sample `index`.
  SPECTRAD_HOST_DEVICE double seconds_to(SampleIndex index, double later, const SampleClock& clock,
                                         double sample_rate) const {
    if (is_utc == 0) return (static_cast<double>(index - sample) + later) / sample_rate - seconds;
    return static_cast<double>(clock.time.seconds - time.seconds) +
           1e-9 * static_cast<double>(clock.time.nanoseconds - time.nanoseconds) +
           (static_cast<double>(index - clock.sample) + later) / sample_rate;
  }
};

ValueType moment_type();
Moment as_moment(const Setting& setting);

}  // namespace spectrad
