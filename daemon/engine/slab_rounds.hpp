// Takes the frames of one product through their rounds of slabs. A round has slab buffers for one
// frame, so frames follow each other through the rounds as through a pipeline.
#pragma once

#include <deque>

#include "daemon/engine/product_cursor.hpp"
#include "daemon/engine/work.hpp"

namespace spectrad {

class SlabRounds {
 public:
  struct Frame {
    Count position = 0;  // Of its segment, in the ring.
    Stretch stretch;
    Count block = 0;
    Count first_fresh = 0;  // Its samples from here on have yet to be looked at for NaNs.
  };

  struct Awaited {
    Parts first_round;  // When these are done, the frame's samples are no longer needed.
    Parts last_round;
  };

  SlabRounds(const RingPlan& plan, Count product, std::byte* store);

  bool has_room() const { return passages_.size() <= product_.rounds.size(); }
  Awaited add(const Frame& frame);

  // Appends the work of every round that can now begin.
  void begin_rounds(std::vector<Work>& ready);

  // Fails every frame that has a round yet to begin.
  void give_up();

  // A result in its own order, as pieces of its last round's slabs.
  std::vector<std::span<const std::byte>> payload(const Parts& last_round) const;

 private:
  using RoundParts = std::shared_ptr<std::vector<Part>>;  // By channel, then slab.

  struct Passage {
    Frame frame;
    std::vector<RoundParts> rounds;
    std::size_t next_round = 0;
  };

  void begin_round(Passage& passage, std::vector<Work>& ready);
  void aim_at_samples(const Frame& frame, Task& task) const;

  const RingPlan& plan_;
  const Count index_;
  const ProductPlan& product_;
  std::vector<std::shared_ptr<SlabBuffers>> slab_buffers_;
  std::vector<std::weak_ptr<const void>> tenants_;  // Each round's, until its slabs are let go.
  std::deque<Passage> passages_;
};

}  // namespace spectrad
