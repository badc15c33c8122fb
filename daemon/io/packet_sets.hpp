// Gathers the packets of several sources, such as antennas, by their time. All that the sources
// send of one stretch of time is a *set*. It reads no clock, and copies no payload unless it is
// told to.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/base/basics.hpp"
#include "pipeline/base/clock.hpp"

namespace spectrad {

struct SetShape {
  Count samples = 1;
  Count sources = 1;
  Count source_bytes = 1;

  Count bytes() const { return sources * source_bytes; }
};

// One packet's payload. It has to lie within its source's share of the set.
struct Fragment {
  Count position = 0;  // Of the set's first sample, as the sender counts.
  Count offset = 0;    // Among the set's bytes, which go source by source.
  std::span<const std::byte> payload;
  std::shared_ptr<const void> memory;  // Keeps the payload in place.
};

struct PacketSet {
  Count position = 0;
  Count bytes = 0;
  std::map<Count, Fragment> fragments;  // By their offsets. None overlap.

  std::vector<Count> lacking_sources(const SetShape& shape) const;  // In order.
};

class SetAssembler {
 public:
  enum class Fate { kept, repeated, late, stray };

  // A stray is `farthest` samples from the others, or begins in the middle of a set. Past
  // `most_bytes`, the oldest sets are given out as they are.
  SetAssembler(SetShape shape, Count farthest, Count most_bytes)
      : shape_(shape), farthest_(farthest), most_bytes_(most_bytes) {}

  const SetShape& shape() const { return shape_; }
  bool empty() const { return sets_.empty(); }

  Fate add(Fragment fragment, Instant arrived);

  // The next set in time. What is missing in it or before it is waited for, until a later set has
  // begun to arrive before `overdue`. With `never`, nothing is waited for.
  std::optional<PacketSet> take(Instant overdue);

  void copy_to_own_memory();

 private:
  static constexpr Count fragment_overhead = 256;

  const SetShape shape_;
  const Count farthest_;
  const Count most_bytes_;

  std::map<Count, PacketSet> sets_;
  std::deque<std::pair<Instant, Count>> arrivals_;  // Of each set's first packet.
  std::optional<Count> next_;
  std::optional<Count> latest_;
  Count overdue_until_ = -1;  // The latest set that has waited long enough.
  Count held_bytes_ = 0;
};

}  // namespace spectrad
