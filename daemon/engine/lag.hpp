// Measures how far a stream's work is behind its source. The ring calls it, under its lock.
//
// The age of the samples in the ring is not enough. A full ring holds its source back, and the rest
// of the backlog then grows out of sight, in the sender. So until the stream has caught up, each
// sample counts as due when a live source would have made it.
#pragma once

#include <algorithm>

#include "pipeline/base/basics.hpp"
#include "pipeline/base/clock.hpp"

namespace spectrad {

class Lag {
 public:
  explicit Lag(double sample_rate) : sample_rate_(sample_rate) {}

  // Samples have arrived. They may complete a block, and they may fill the ring.
  void note_arrival(bool gives_work, bool fills_ring, Instant now) {
    if (has_caught_up(now)) due_ = now;
    if (gives_work) lacks_work_ = false;
    if (fills_ring) filled_at_ = now;
  }

  // A block was cut, whose last sample has that index and arrived then.
  void note_block(SampleIndex last, Instant arrived) {
    const Seconds played(static_cast<double>(last - last_cut_) / sample_rate_);
    due_ += to_duration(std::min<Seconds>(played, arrived - due_));
    last_cut_ = last;
  }

  // No block can be cut before more samples arrive.
  void note_no_work() { lacks_work_ = true; }

  Duration at(Instant now) const { return has_caught_up(now) ? Duration{} : now - due_; }

 private:
  // A small ring runs out of work between two blocks even while it holds its source back.
  bool has_caught_up(Instant now) const {
    return lacks_work_ && now - filled_at_ > std::chrono::seconds(1);
  }

  double sample_rate_;
  bool lacks_work_ = true;
  Instant filled_at_;
  Instant due_;  // Of the last sample that was cut.
  SampleIndex last_cut_ = 0;
};

}  // namespace spectrad
