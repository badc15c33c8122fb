// Counts of the values that a chain could not represent. Devices count them for each job, and the
// daemon adds them up for each product, for its health, its metrics and its warnings.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/base/basics.hpp"

namespace spectrad {

constexpr const char* why_unmodelled =
    "because a delay is past its limit, or a model of delays or a polyco does not cover their time";

struct RangeFaults {
  Count overflows = 0;   // Values that became infinite or NaN.
  Count underflows = 0;  // Values too small for the precision, or for the floor of `db`.
  Count negatives = 0;   // Values below zero that `db` was given.
  Count clipped = 0;     // Reals that were too large for the integers that they were rounded to.
  Count unmodelled = 0;  // Values from a time that a model of delay or phase does not cover.

  RangeFaults& operator+=(const RangeFaults& more);
  std::array<std::pair<std::string_view, Count>, 5> by_cause() const;

  // One sentence for each count that has grown since `earlier`, with what to do about it.
  // `more_advice` ends those that a higher precision would cure. Clipping is usual, and has none.
  std::vector<std::string> warnings(const RangeFaults& earlier,
                                    const std::string& more_advice) const;

  bool operator==(const RangeFaults&) const = default;
};

}  // namespace spectrad
