// A moment in UTC, to the nanosecond, over a longer range than 64 bits of nanoseconds give.
#pragma once

#include <optional>
#include <string>

#include "pipeline/base/basics.hpp"

namespace spectrad {

struct Timestamp {
  std::int64_t seconds = 0;  // Since 1970.
  std::int64_t nanoseconds = 0;

  static Timestamp now();

  // Takes ISO 8601 with a zone: "2026-12-25T11:00:00.5Z", "2026-12-25 12:00:00+01:00".
  static std::optional<Timestamp> parse(const std::string& text);

  // None past the year 9999, which a long stream reaches at the default rate of 1.
  // `samples` may be negative.
  std::optional<Timestamp> after(Count samples, double sample_rate) const;

  double seconds_since(const Timestamp& earlier) const {
    return static_cast<double>(seconds - earlier.seconds) +
           1e-9 * static_cast<double>(nanoseconds - earlier.nanoseconds);
  }

  std::string iso() const;      // "2026-12-25T11:00:00.500000000Z"
  std::string compact() const;  // "20261225T110000Z"

  bool operator==(const Timestamp&) const = default;
};

}  // namespace spectrad
