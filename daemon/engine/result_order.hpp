// Turns the blocks of one ring into work, and finished work, in whatever order it comes back, into
// deliveries in the order of the samples. The dispatcher calls it, on the engine's thread.
#pragma once

#include <deque>
#include <map>

#include "daemon/engine/block_cutter.hpp"
#include "daemon/engine/derived_ring.hpp"
#include "daemon/engine/loans.hpp"
#include "daemon/engine/running_sums.hpp"
#include "daemon/engine/slab_rounds.hpp"

namespace spectrad {

// What all the rings of a stream keep together.
struct StreamAccounts {
  Loans loans;
  Tally tally;
};

class ResultOrder {
 public:
  // The payload stays valid until the ticket is handed back.
  struct Outgoing {
    ProductPlace place;
    Loans::Ticket ticket;
    Delivery delivery;
    RevisionPointer restarts_with;  // If set, the delivery is a `Change` that brings a description.
    Parts parts;                    // The payload lies in their outputs.
  };

  ResultOrder(const StreamPlan& stream, Count ring_index, Ring& ring, std::byte* slab_store,
              StreamAccounts& accounts);

  // The product's deliveries go to that ring too.
  void feed(Count product, DerivedRing& ring) { feeds_[product] = &ring; }

  // Takes over the sums and the events of the kept products, from one that has no work left.
  void succeed(ResultOrder& earlier, const Kept& kept);

  // Forgets the product's events that are going on, and looks for the next by that plan's rule.
  void start_finder(Count product, const ProductPlan& plan);

  // False while so much waits for devices or derived rings that nothing more should be cut.
  bool has_room() const;
  // False while so much waits for the stream's outputs.
  bool outputs_have_room() const;

  std::vector<Work> add(const Cut& cut);

  // Tells one product's outputs, but no derived ring, of samples that it has missed.
  void add_missed(Count product, const Delivery& delivery);

  // Merges what is next in order and frees its samples. Returns the work that this makes
  // possible: sums to finish, and rounds of slabs.
  std::vector<Work> merge_finished();

  void give_up_slabs();

  // Adds what a device has counted for one of the product's jobs to the tally.
  void count(Count product, const RangeFaults& faults);

  std::optional<Outgoing> next_delivery(Instant now);

  Count earliest_block() const { return sums_.earliest_block().value_or(next_block_); }
  bool all_lent() const;

  // As those of `RunningSums`, wherever the product keeps its sum.
  std::vector<double> sum_of(Count product) const;
  void restore_sum(Count product, std::span<const double> sum);

 private:
  // What a derived ring is told of a delivery.
  enum class Onward : std::uint8_t { all, nothing, left_out, interruption };

  struct Queued {
    Count product;
    Delivery delivery;
    Parts parts;  // It waits until none of these is awaited.
    Count heap_bytes = 0;
    std::optional<Instant> arrived;  // When the last sample of its results did.
    Onward onward = Onward::all;
    Anchor anchor;
    Count overhang = 0;
    RevisionPointer revision;  // Of its results, or the one that its product restarts with.

    bool has_failed() const;
  };

  // In result_order.cpp: from blocks to work.
  std::vector<Work> add_block(const Block& block);
  std::vector<Work> add_whole_frames(const Block& block, Count number);
  void add_stretch(const Block& block, Count product, Count origin, std::vector<Work>& works);
  void add_slabbed_frame(const Block& block, Count number, Count product);
  void add_ending(const Ending& ending);
  Queued& queue_results(Count product, const ResultSpan& span, const Anchor& anchor, Parts parts);
  Queued& queue_finished_sum(Count product, const ResultSpan& span, const Anchor& anchor,
                             Count block);

  // In result_order_deliveries.cpp: from finished work to deliveries.
  void complete_results(Queued& queued, Instant now);
  void attach_payload(Results& results, const Queued& queued) const;
  std::vector<Event> find_events(const Queued& queued);
  void pass_on(const Queued& queued, Instant now);

  const StreamPlan& stream_;
  const Count ring_index_;
  const RingPlan& plan_;
  Loans& loans_;
  Tally& tally_;
  RunningSums sums_;
  // These three are by product.
  std::map<Count, SlabRounds> slabbed_;
  std::map<Count, std::unique_ptr<EventFinder>> finders_;
  std::map<Count, DerivedRing*> feeds_;
  std::deque<Queued> queued_;
  std::string unmodelled_;  // A product that has lacked its model since the last delivery.
  Count next_block_ = 0;
  Count scanned_ = 0;     // The segment's samples that tasks were asked to look at for NaNs.
  Count heap_bytes_ = 0;  // Of the finished sums and the events that are queued.
  Count heap_limit_ = 32 * MiB;
};

}  // namespace spectrad
