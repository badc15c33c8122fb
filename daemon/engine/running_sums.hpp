// Merges the partial sums of one ring's blocks, strictly in the order of their samples, and frees
// the samples behind them. `ResultOrder` owns it, on the engine's thread.
#pragma once

#include <deque>

#include "daemon/engine/revision.hpp"
#include "daemon/engine/ring.hpp"
#include "daemon/engine/tally.hpp"
#include "daemon/engine/work.hpp"

namespace spectrad {

class RunningSums {
 public:
  // One thing to do when all earlier steps are done. Each part of it is optional.
  struct Step {
    Count block = 0;
    Count product = 0;
    Count task = 0;
    std::shared_ptr<Part> input;         // Is waited for, and its partial sums are merged.
    std::shared_ptr<Part> result;        // Is made of the sum, by a finishing task.
    Range summed_samples;                // The stream's samples in that sum.
    RevisionPointer revision;            // It has to last until the work on `input` is done.
    std::optional<Count> keep_position;  // The ring is freed up to this byte.
    std::shared_ptr<Part> ending;        // Becomes done, and gets the segment's count of NaNs.
  };

  RunningSums(const RingPlan& plan, Ring& ring, Tally& tally);

  void add(Step step) { steps_.push_back(std::move(step)); }
  void release_after_last(Count keep_position) { steps_.back().keep_position = keep_position; }

  // Takes every step that has become possible. Returns the sums that are ready to be finished.
  std::vector<Work> take_steps();

  std::optional<Count> earliest_block() const;
  bool has_steps() const { return !steps_.empty(); }

  // A product's unfinished sum, channel after channel. It is empty if some of its work has failed.
  std::vector<double> sum_of(Count product) const;

  // Goes on with such a sum. If it is empty or of another size, its result will fail.
  void restore(Count product, std::span<const double> sum);

  // For the same segment under another plan.
  void count_on_from(const RunningSums& earlier) { non_finite_ = earlier.non_finite_; }

 private:
  void take(const Step& step, std::vector<Work>& finishing);
  Work finishing_work(const Step& step, Copy sum) const;

  const RingPlan& plan_;
  Ring& ring_;
  Tally& tally_;
  Copier copier_;
  std::vector<std::vector<Copy>> sums_;  // By product, then by task.
  std::deque<Step> steps_;
  Count non_finite_ = 0;  // Samples in the present segment.
};

}  // namespace spectrad
