// A ring whose samples are the results of a product, and the queue in front of it. The source's
// `ResultOrder` gives it every delivery in order, on the engine's thread.
//
// It always waits. What does not fit the ring yet stays in the queue, which keeps the source's
// result memory, and no more of the source's ring is cut until the queue is empty. That cannot
// deadlock, since the work that empties this ring has result memory of its own. A delivery that is
// larger than the ring goes in bit by bit.
#pragma once

#include <algorithm>
#include <deque>

#include "daemon/engine/ring.hpp"

namespace spectrad {

class DerivedRing {
 public:
  // `memory` is mirrored, as for any ring.
  DerivedRing(const RingPlan& plan, std::byte* memory);

  Ring& ring() { return ring_; }

  // `keeps` holds the payload in memory. `overhang` is as in `EvenRun`.
  void take(const Results& results, std::shared_ptr<const void> keeps, const Anchor& anchor,
            Count overhang, Instant arrived);

  // The source has a result from this sample on that is not passed on, and its segment ends next.
  void leave_out(SampleIndex first_sample);

  // A gap ends the segment, whatever its cause.
  void take(const Gap& gap);

  // With `is_interrupted`, the results that no frame has read go on in another ring or process.
  void take(const SegmentEnd& end, bool is_interrupted);

  // Ends the segment, if one is open. The source's next result would have begun at `next_sample`.
  void close(SampleIndex next_sample);

  // The stream's index at which the next segment will begin, at the earliest.
  SampleIndex idle_at() const { return queue_.empty() ? accounted_until_ : 0; }
  void expect_from(SampleIndex sample) {
    if (!open_) accounted_until_ = std::max(accounted_until_, sample);
  }

  // Moves from the queue into the ring whatever there is room for. False if that was nothing.
  bool commit();
  bool is_backed_up() const { return !queue_.empty(); }

  // For a reload: takes over all that another has, in its ring or its queue, from `offset` of its
  // first segment on. The results are copied, so this needs none of the other's memory.
  void succeed(DerivedRing& earlier, Count offset);

  // For a restart: begins a segment with results, and passes over those before `offset`.
  std::shared_ptr<Timeline> resume(const Anchor& anchor, SampleIndex first_sample,
                                   std::span<const EvenRun> runs, std::span<const std::byte> bytes,
                                   Count offset);

 private:
  struct Opening {
    std::shared_ptr<Timeline> timeline;
    Count offset = 0;  // Of the first sample that the ring will hold.
  };

  struct Granules {
    std::deque<std::span<const std::byte>> pieces;  // Together, whole granules.
    Count bytes = 0;
    std::shared_ptr<const void> keeps;
    Instant arrived;
  };

  struct Closing {
    bool is_interrupted = false;
  };

  using Entry = std::variant<Opening, Granules, Closing, Gap>;

  void open(const Anchor& anchor, SampleIndex first_sample);
  std::vector<std::byte> in_pairs(const Results& results) const;
  void queue_copy(std::span<const std::span<const std::byte>> pieces, Count& skipped_bytes);
  bool commit(Entry& entry);
  bool commit_payload(Granules& payload);

  const SampleLayout layout_;
  Ring ring_;
  std::deque<Entry> queue_;
  std::shared_ptr<Timeline> open_;   // Of the last segment in the ring or the queue, until it ends.
  SampleIndex accounted_until_ = 0;  // In gaps and in segments that have ended.
  bool has_moved_ = false;
};

}  // namespace spectrad
