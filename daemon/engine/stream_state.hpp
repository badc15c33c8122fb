// A stream's work in hand under one plan, and how it passes to the next plan.
#pragma once

#include "daemon/engine/result_order.hpp"

namespace spectrad {

struct StreamState {
  // How a product has fared.
  struct Record {
    bool has_worked = false;
    std::deque<Instant> condemnations;  // The recent ones.
    bool switched_off = false;
  };

  StreamState(const RingPlan& its_plan, Ring& its_ring, std::byte* slab_store)
      : plan(its_plan),
        ring(its_ring),
        cutter(its_plan, its_ring),
        order(its_plan, its_ring, slab_store),
        records(its_plan.products.size()) {}

  // All that was cut has gone to the outputs.
  bool at_rest() const { return waiting.empty() && running == 0 && order.all_lent(); }
  bool drained() const { return order.empty() && !ring.front(); }

  // Stops cutting, and finishes the sums of the products that `next` does not keep.
  void part(const RingPlan& next, const Kept& kept);

  // From one that has parted and is at rest. If that has another ring, it must be empty.
  void succeed(StreamState& earlier, const Kept& kept);

  const RingPlan& plan;
  Ring& ring;
  BlockCutter cutter;
  ResultOrder order;
  std::deque<Work> waiting;  // The urgent first, then by block.
  Count running = 0;
  std::vector<Record> records;
  bool parted = false;
};

}  // namespace spectrad
