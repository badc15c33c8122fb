// Decides where a stream is cut into blocks.
#pragma once

#include <vector>

#include "daemon/engine/ring.hpp"

namespace spectrad {

// The frames that end in one stretch of a segment. Samples and frames count from its start.
struct Block {
  Segment segment;
  std::vector<Range> frames;  // For each product.
  Count keep_position = 0;    // No later block reaches back beyond this byte of the ring.
};

// A segment has no more frames.
struct Ending {
  Segment segment;
};

using Cut = std::variant<Block, Ending, Gap>;

class BlockCutter {
 public:
  enum class Appetite {
    none,         // No device could take a block.
    full_blocks,  // The devices are busy, so a block may as well grow.
    any_result,   // Cut as soon as that would complete a result.
  };

  BlockCutter(const StreamPlan& plan, Ring& ring);

  // If there is nothing yet, the ring will wake the dispatcher when there is.
  std::optional<Cut> next(Appetite appetite);

 private:
  Count next_frame_end() const;
  Count next_result_end() const;
  Count next_frame_start() const;
  Count full_block_end() const;
  Count last_result_end(Count samples, bool reductions_only) const;
  Block cut(const Segment& segment, Count end);

  const StreamPlan& plan_;
  Ring& ring_;
  std::vector<Count> frames_cut_;
  Count samples_cut_ = 0;
};

}  // namespace spectrad
