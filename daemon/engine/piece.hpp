// A stretch of a segment that has come from a pool's queue. The engine computes its frames just as
// if it had seen the segment from its start.
#pragma once

#include <atomic>
#include <string>

#include "daemon/engine/delivery.hpp"
#include "pipeline/base/clock.hpp"

namespace spectrad {

// Where a message of results stands among the others of its product.
struct Place {
  std::string series;  // In which numbers count: a queue, or the run of a daemon by itself.
  Count number = 1;
  Count floor = 1;     // All below this were stored before it, or never will be.
  std::string source;  // In which sample indices count: the run of whoever took the samples.
  Range samples;
};

struct Piece {
  Place place;
  Count offset = 0;           // Of its first sample in its segment.
  bool ends_segment = false;  // Otherwise only those frames are its own that begin in its place.
  std::optional<Gap> gap;     // In place of any samples.
  bool is_last_try = false;   // Work that fails is told as a gap, and not left to another daemon.
  Instant arrived;

  // The outputs set these, and the input then answers the broker.
  std::atomic<Count> products_stored = 0;
  std::atomic<bool> has_failed = false;
};

}  // namespace spectrad
