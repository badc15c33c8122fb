// The header that GNU Radio's ZeroMQ sinks put before their samples when they pass tags.
#pragma once

#include <span>
#include <vector>

#include "pipeline/base/timestamp.hpp"

namespace spectrad {

struct TaggedSamples {
  std::uint64_t first_item = 0;
  std::vector<std::pair<std::uint64_t, Timestamp>> times;  // From rx_time, each with its item.
  std::optional<double> frequency;                         // From rx_freq.
  std::span<const std::byte> samples;
};

// None unless the message begins with a whole header.
std::optional<TaggedSamples> read_tags(std::span<const std::byte> message);

}  // namespace spectrad
