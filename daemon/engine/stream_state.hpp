// A stream's work in hand under one plan, on all its rings, and how it passes to the next plan or
// the next process. The dispatcher and the engine call it, on the engine's thread.
#pragma once

#include "daemon/engine/graph_remainder.hpp"
#include "daemon/engine/ring_state.hpp"

namespace spectrad {

// A derived ring goes on through a reload if its source is kept and still has consumers. This gives
// its index in `to`. Any other derived ring has to be emptied first.
std::optional<Count> ring_after(const StreamPlan& from, Count ring, const StreamPlan& to,
                                const Kept& kept);

class StreamState {
 public:
  using Samples = std::vector<std::vector<SampleIndex>>;  // By ring, then by product.

  // Workers know its rings by the numbers from `first_number` on. `memories` has one for each.
  StreamState(std::span<const RevisionPointer> revisions, Ring& input,
              std::span<const RingMemory> memories, Count first_number);
  StreamState(const StreamState&) = delete;
  StreamState& operator=(const StreamState&) = delete;

  const StreamPlan& plan() const { return plan_; }  // Of its first revision.
  RingState& ring(Count index) { return rings_[index]; }
  Ring& input() const { return rings_.front().ring; }
  BlockCutter& input_cutter() { return rings_.front().cutter; }
  const Tally& tally() const { return accounts_.tally; }
  Instant oldest_loan() const { return accounts_.loans.oldest(); }
  Duration lag() const;  // Of the ring that is furthest behind.
  std::vector<std::string> switched_off() const;

  // Appends the deliveries that are ready, and fills the derived rings with them. Returns true if
  // that has made more work possible.
  bool deliver(Instant now, std::vector<ResultOrder::Outgoing>& outgoing);
  void hand_back(Loans::Ticket ticket);

  // Every ring has been cut to its end, and all that came of it has gone to the outputs.
  bool is_empty() const;
  // And they have handed it back.
  bool drained() const { return is_empty() && accounts_.loans.count() == 0; }

  // Where each product's next result begins. Only while no work is in hand.
  Samples next_results();

  // Forgets the revisions that no product needs any longer, and tells where the products stand.
  StreamVersions versions();

  // The same, and no frame that begins at `next_sample` or later is cut until `revise`.
  StreamVersions hold();
  void revise(Count kept, std::span<const RevisionPointer> later);  // As `Revisions::replace`.
  const Revisions& revisions() const { return revisions_; }

  // The revision by which the product's outputs understand what they are given next.
  const Revision& told_of(ProductPlace place) const { return *told_of_[place.ring][place.product]; }

  // The rest is in stream_changes.cpp.

  // Says which products may be carried if the input is interrupted. By default all may be, since
  // nothing is known of the next process. The others deliver their last result short.
  void carry_only(const std::optional<Kept>& kept);

  // Ends the products that `next` does not keep, ring after ring. It is called again until it
  // returns true, which means that no work is in hand. While `is_patient`, a derived ring's old
  // products first get the results that it holds.
  bool part(const StreamPlan& next, const Kept& kept, bool is_patient);
  bool has_begun_to_part() const { return parted_ > 0; }

  // Goes on from one that has parted. If that has another input ring, it must be empty instead.
  void succeed(StreamState& earlier, const Kept& kept);

  // Once the input has stopped for good.
  GraphRemainder remainder();

  // After the input's ring has been resumed. Only the `same` products can use what they have left.
  void resume(const GraphRemainder& remainder, const Kept& same);

 private:
  bool part_ring(Count index, const StreamPlan& next, const Kept& kept, bool is_patient);
  void take_over_rings(StreamState& earlier, const Kept& kept);
  CarriedProduct carried(ProductPlace place);
  bool resume_ring(RingState& state, const CarriedProduct& source);
  bool is_needless(const Revision& revision, bool are_many) const;
  void take_up(const std::map<std::string, ProductVersions>& versions, const Kept& kept);
  void tell_missed(const std::map<std::string, SampleIndex>& expected, bool has_failed);

  const RevisionPointer first_;  // The workers have loaded its plan.
  const StreamPlan& plan_;
  Revisions revisions_;
  std::vector<std::vector<RevisionPointer>> told_of_;  // By ring, then by product.
  StreamAccounts accounts_;
  std::deque<RingState> rings_;
  Count parted_ = 0;  // So many rings have ended their products.
};

}  // namespace spectrad
