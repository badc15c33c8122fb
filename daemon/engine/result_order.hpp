// Turns a stream's blocks into work, and finished work, in whatever order it comes back, into
// deliveries in the order of the samples. It owns the running sums, and the events that go on.
#pragma once

#include <deque>
#include <map>

#include "daemon/engine/block_cutter.hpp"
#include "daemon/engine/event_joiner.hpp"
#include "daemon/engine/slab_rounds.hpp"
#include "daemon/engine/tally.hpp"

namespace spectrad {

class ResultOrder {
 public:
  using Ticket = Count;

  // The payload stays valid until the ticket is handed back.
  struct Outgoing {
    Count product;
    Ticket ticket;
    Delivery delivery;
  };

  ResultOrder(const RingPlan& plan, Ring& ring, std::byte* slab_store);

  // Takes over the loans and the tally of one that has no work left, and the kept products' sums.
  void succeed(ResultOrder& earlier, const Kept& kept);

  // False while so much waits for devices or outputs that nothing more should be cut.
  bool has_room() const;
  std::vector<Work> add(const Cut& cut);

  // Merges what is next in order and frees its samples. Returns the work that this makes
  // possible: sums to finish, and rounds of slabs.
  std::vector<Work> merge_finished();

  void give_up_slabs();

  // Adds what a device has counted for one of the product's jobs to the tally.
  void count(Count product, const RangeFaults& faults) {
    tally_.range_faults[plan_.products[product].name] += faults;
  }

  std::optional<Outgoing> next_delivery(Instant now);
  void hand_back(Ticket ticket);

  Count earliest_block() const { return steps_.empty() ? next_block_ : steps_.front().block; }
  bool all_lent() const { return steps_.empty() && queued_.empty(); }
  bool empty() const { return all_lent() && lent_.empty(); }
  Instant oldest_loan() const { return lent_.empty() ? never : lent_.begin()->second.lent_at; }
  const Tally& tally() const { return tally_; }

 private:
  // Something to do to the sums or the ring, strictly in turn.
  struct Step {
    Count block = 0;
    Count product = 0;
    Count task = 0;
    std::shared_ptr<Part> input;   // To wait for and merge,
    std::shared_ptr<Part> result;  // to make of the sum, which is
    Range summed_samples;          // of these samples.
    std::optional<Count> keep_position;
    std::shared_ptr<Part> ending;  // Becomes done when the segment's blocks all are.
  };

  struct Queued {
    Count product;
    Delivery delivery;
    Parts parts;
    Count heap_bytes = 0;
    std::optional<Instant> arrived;  // When the last sample of its results did.
    Instant lent_at;
    SampleIndex delivered_before = 0;  // Where every product had got to when this was lent.
  };

  std::vector<Work> add_block(const Block& block);
  std::vector<Work> add_whole_frames(const Block& block, Count number);
  void add_slabbed_frame(const Block& block, Count number, Count product, Count frame);
  void add_ending(const Ending& ending);
  Results describe(const Segment& segment, const Footprint& footprint, Count first_frame,
                   Count count, Count frames) const;
  Parts queue_finished_sum(const Segment& segment, Count product, const Footprint& footprint,
                           Range frames);
  std::vector<double> sum_of(Count product, Range channels) const;
  void take_step(const Step& step, std::vector<Work>& finishing);
  Work finishing_work(const Step& step, std::vector<double> sum) const;
  void attach_payload(Results& results, const Queued& queued) const;
  std::vector<Event> find_events(const Queued& queued);

  const RingPlan& plan_;
  Ring& ring_;
  std::vector<std::vector<std::vector<double>>> sums_;  // By product, then task.
  std::map<Count, SlabRounds> slabbed_;                 // By product.
  std::map<Count, EventJoiner> joiners_;                // So are these.
  std::deque<Step> steps_;
  std::deque<Queued> queued_;
  std::map<Ticket, Queued> lent_;
  std::vector<SampleIndex> lent_until_;  // Where each product's next delivery begins.
  Count next_block_ = 0;
  Count scanned_ = 0;  // The segment's samples that tasks were asked to look at for NaNs.
  Ticket next_ticket_ = 0;
  Ticket first_own_ticket_ = 0;
  Count heap_bytes_ = 0;
  Count heap_limit_ = 32 * MiB;
  Tally tally_;
  Count non_finite_before_segment_ = 0;
};

}  // namespace spectrad
