// What a stream has counted over its whole life.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "pipeline/base/basics.hpp"
#include "pipeline/base/clock.hpp"
#include "pipeline/graph/range_faults.hpp"

namespace spectrad {

// From the arrival of a block's last sample until its results are handed to the outputs.
struct Latencies {
  static constexpr std::array bounds{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05,
                                     0.1,    0.25,  0.5,    1.0,   2.5,  5.0,   10.0};

  std::array<Count, bounds.size() + 1> counts{};  // Up to each bound, and past them all.
  Seconds sum{};

  void add(Seconds latency) {
    ++counts.at(std::ranges::lower_bound(bounds, latency.count()) - bounds.begin());
    sum += std::max(latency, Seconds::zero());
  }
};

struct Tally {
  Count results = 0;
  Count failed_samples = 0;
  Instant last_failure;
  Count non_finite_samples = 0;
  Latencies latencies;
  Count whole_events = 0;               // Those that have ended, and not as a part of another.
  std::map<std::string, Count> events;  // By product.
  std::map<std::string, RangeFaults> range_faults;  // By product.
  std::map<std::string, Instant> last_unmodelled;   // Likewise.

  RangeFaults all_range_faults() const {
    RangeFaults all;
    for (const auto& [product, faults] : range_faults) all += faults;
    return all;
  }
};

}  // namespace spectrad
