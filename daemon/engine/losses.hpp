// What a stream's input has lost or could not use, over the stream's whole life. The ring keeps
// this account under its lock, and health and the metrics report it.
#pragma once

#include <string>

#include "daemon/engine/delivery.hpp"
#include "pipeline/base/clock.hpp"

namespace spectrad {

struct Losses {
  struct Tally {
    Count total = 0;
    Instant last;

    void add(Count more, Instant now) {
      total += more;
      last = now;
    }
  };

  struct Complaint {
    std::string reason;
    Instant last;
  };

  // Samples in gaps, by their cause.
  Tally ring_full;
  Tally sender;
  Tally failed;

  Tally reported;         // Times that the sender has told of a loss, but not of its size.
  Tally dropped_packets;  // By the kernel. Their samples are among the sender's gaps.

  // Bytes that arrived and went unused although the ring had room, and the latest reasons.
  Count discarded_bytes = 0;
  Complaint discarded;    // Of samples that the stream misses.
  Complaint passed_over;  // Of other bytes. It is withdrawn when samples are stored.

  Tally& gaps_of(GapCause cause) {
    if (cause == GapCause::ring_full) return ring_full;
    return cause == GapCause::sender ? sender : failed;
  }
  Count samples() const { return ring_full.total + sender.total + failed.total; }
};

}  // namespace spectrad
