// The work in hand on one ring of a stream: what has been cut and waits for a worker, and how each
// product has fared. The dispatcher calls it, on the engine's thread.
#pragma once

#include "daemon/engine/result_order.hpp"

namespace spectrad {

// The daemon's view of the shared memory that belongs to a ring.
struct RingMemory {
  std::byte* samples = nullptr;     // Only of a derived ring. The input's belongs to its `Ring`.
  std::byte* slab_store = nullptr;  // Only if a frame is cut into slabs.
};

class RingState {
 public:
  // `input` is the stream's first ring, and `number` is how workers know this one.
  RingState(const StreamPlan& stream, Count index, Count number, Ring& input, RingMemory memory,
            const Revisions& revisions, StreamAccounts& accounts);

  // Merges finished work, and cuts a block if no work is waiting. `appetite` is asked before each.
  void refill(const std::function<BlockCutter::Appetite()>& appetite);

  // Lets work wait for a worker. The jobs of a product that is off fail here, and those of a
  // suspect part company.
  void enqueue(Work work);

  void note_finished(const Task& task, const std::byte* output);

  // Work that keeps killing workers becomes a gap. True if its product is now switched off.
  bool condemn(const Work& work, Instant now);
  bool was_condemned(Count product, Instant now) const;  // Lately.
  bool is_switched_off(Count product) const { return records_[product].switched_off; }

  // All work in hand, and all that is cut from now on, becomes a gap.
  void give_up() { given_up_ = true; }

  // From now on it cuts whatever other products' outputs hold, since a reload waits for its end.
  void drain() { drains_ = true; }

  // All that was cut has gone to the outputs.
  bool at_rest() const { return waiting.empty() && running == 0 && order.all_lent(); }
  // And there is nothing more to cut.
  bool is_empty() const {
    return at_rest() && !ring.front() && !(derived && derived->is_backed_up());
  }

  const RingPlan& plan;
  const std::unique_ptr<DerivedRing> derived;  // Null for the input's ring.
  Ring& ring;
  BlockCutter cutter;
  ResultOrder order;
  std::deque<Work> waiting;  // The urgent first, then by block.
  Count running = 0;

 private:
  struct Record {
    bool has_worked = false;
    std::deque<Instant> condemnations;  // The recent ones.
    bool switched_off = false;
  };

  bool fails(Count product) const { return given_up_ || is_switched_off(product); }

  const Count number_;
  std::vector<Record> records_;  // By product.
  bool given_up_ = false;
  bool drains_ = false;
};

}  // namespace spectrad
