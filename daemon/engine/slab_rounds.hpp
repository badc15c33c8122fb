// Takes the frames of one product through their rounds of slabs. A round has slab buffers for one
// frame, so frames follow each other through the rounds as through a pipeline. With a reduction,
// each result follows its last frame, through the rounds after the one that folds.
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
    Parts reading;  // When these are done, the frame's samples are no longer needed.
    Parts last_round;
  };

  SlabRounds(const RingPlan& plan, Count product, std::byte* store);

  bool has_room() const { return passages_.size() <= product_.rounds.size(); }
  bool is_idle() const;
  Awaited add(const Frame& frame);

  // Makes a result of the sum of the frames so far, as `job` describes it. Returns its last round.
  Parts finish_sum(const Job& job, const ResultSpan& span, Count block);

  // Appends the work of every round that can now begin.
  void begin_rounds(std::vector<Work>& ready);

  // Fails every frame that has a round yet to begin.
  void give_up();

  // A result in its own order, as pieces of its last round's slabs.
  std::vector<std::span<const std::byte>> payload(const Parts& last_round) const;

  // These two do what those of `RunningSums` do, while this is idle.
  std::vector<double> sum() const;
  void restore(std::span<const double> sum);

 private:
  using RoundParts = std::shared_ptr<std::vector<Part>>;  // By channel, then slab.

  // A frame, or a result, on its way.
  struct Passage {
    Frame frame;
    Count next_round = 0;
    Count end_round = 0;
    std::vector<RoundParts> rounds;  // Null once nothing is left to read them.
    RoundParts earlier_sum;

    void fail();
  };

  Passage& add_passage(const Frame& frame, Job job, Count first_round, Count end_round);
  std::vector<RoundParts> inputs_of(const Passage& passage) const;
  bool take_tenant(Count round, const RoundParts& parts);
  void begin_round(Passage& passage, std::vector<Work>& ready);
  Round::Mean mean_of(const Passage& passage, Count survey, Count channel) const;
  Count buffer_of(const RoundParts& parts, Count round, Count channel, Count slab) const;
  void aim_at_samples(const Frame& frame, Task& task) const;

  const RingPlan& plan_;
  const Count index_;
  const ProductPlan& product_;
  std::vector<std::shared_ptr<SlabBuffers>> slab_buffers_;
  std::vector<std::vector<std::weak_ptr<const void>>> tenants_;  // Until their slabs are let go.
  std::deque<Passage> passages_;
  RoundParts open_sum_;  // What the latest frame folds into, until a result is made of it.
};

}  // namespace spectrad
