// Counts of the values that a chain could not represent. Devices count them for each job, and the
// daemon adds them up for each product, for its health, its metrics and its warnings.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/base/basics.hpp"

namespace spectrad {

struct RangeFaults {
  Count overflows = 0;   // Values that became infinite or NaN.
  Count underflows = 0;  // Values too small for the precision, or for the floor of `db`.
  Count negatives = 0;   // Values below zero that `db` was given.

  RangeFaults& operator+=(const RangeFaults& more);
  std::array<std::pair<std::string_view, Count>, 3> by_cause() const;

  // One sentence for each count that has grown since `earlier`, with what to do about it.
  std::vector<std::string> warnings(const RangeFaults& earlier) const;

  bool operator==(const RangeFaults&) const = default;
};

}  // namespace spectrad
