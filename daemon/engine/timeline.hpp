// Where the samples of one segment of a ring lie in the stream, and when they were taken. Only the
// engine's thread uses it.
//
// An offset counts the ring's own samples from the start of the segment. In the input's ring, an
// offset and an index of the stream differ by a constant. In a derived ring, each granule is a
// result that stands for many samples of the stream, and results may differ in how many.
#pragma once

#include <deque>

#include "daemon/engine/delivery.hpp"

namespace spectrad {

// An offset, a frame or a sample that is never reached. Sums with it do not overflow.
constexpr Count far_away = Count{1} << 61;

// The time of one sample of a segment of the input. All other times in that segment are worked out
// from it in one step, also on derived rings, so that rounding does not add up.
struct Anchor {
  SampleIndex sample = 0;
  Dating dating;
  double sample_rate = 1;

  SampleClock clock() const { return {sample, dating.time.value_or(Timestamp{})}; }
  Dating dating_of(SampleIndex other) const { return dating.after(other - sample, sample_rate); }

  // The first sample, later than `after`, that is taken on or after a multiple of `seconds` since
  // midnight UTC. In a segment without a time, the stream's sample 0 stands in for a midnight.
  SampleIndex next_boundary(SampleIndex after, double seconds) const;
};

// Consecutive granules that each stand for the same number of the stream's samples.
struct EvenRun {
  SampleIndex first_sample = 0;
  Count step = 1;      // From one granule to the next.
  Count overhang = 0;  // Each was made of so many samples beyond its step, where frames overlap.
  Count granules = 0;
};

class Timeline {
 public:
  // `granule` is in the ring's samples. Until it is extended, each granule is one of the stream's
  // samples, from `first_sample` on.
  Timeline(const Anchor& anchor, Count granule, SampleIndex first_sample)
      : anchor_(anchor), granule_(granule), marks_{{0, first_sample}} {}

  // Appends results to a derived ring's segment.
  void extend(const EvenRun& run);

  // No offset before this one will be asked about again.
  void forget_before(Count offset);

  const Anchor& anchor() const { return anchor_; }

  // Past what has been appended, these three take the last run to go on for ever.
  SampleIndex sample_at(Count offset) const;
  Count offset_from(SampleIndex sample) const;  // Of the first granule that begins there or later.
  Count end_of_run(Count offset) const;         // The next offset at which the step changes.

  // The stream's index after the last sample that went into the granules before `end`.
  SampleIndex reach_at(Count end) const;

  // Of all that has been appended, from an offset on.
  std::vector<EvenRun> runs_from(Count offset) const;

  // For a derived ring's segment that has ended: how the source's results did.
  SegmentEnd end;

 private:
  struct Mark {
    Count offset = 0;
    SampleIndex sample = 0;
    Count step = 1;
    Count overhang = 0;
  };

  std::deque<Mark>::const_iterator mark_at(Count offset) const;

  Anchor anchor_;
  Count granule_;
  std::deque<Mark> marks_;  // Each begins a run. There is always one.
  Count appended_ = 0;      // As an offset.
};

}  // namespace spectrad
