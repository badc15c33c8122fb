// Decides where a stream is cut into blocks, and where each product's frames lie.
#pragma once

#include <set>
#include <vector>

#include "daemon/engine/ring.hpp"

namespace spectrad {

// The products that a stream's next plan has just as the present one does.
using Kept = std::set<std::string>;

// The frames that end in one stretch of a segment. Samples count from its start.
struct Block {
  Segment segment;
  std::vector<Footprint> footprints;  // For each product,
  std::vector<Range> frames;          // and so are these.
  Count keep_position = 0;            // No later block reaches back beyond this byte of the ring.
  Instant arrived;                    // When its last sample did.
};

// A segment has no more frames, of all products or of some.
struct Ending {
  struct Product {
    Count index;
    Footprint footprint;
    Count frames;
    std::optional<SegmentEnd> end;  // None if another of its name goes on.
  };

  Segment segment;
  std::vector<Product> products;
  std::optional<Count> keep_position;  // None if the segment goes on.
};

using Cut = std::variant<Block, Ending, Gap>;

class BlockCutter {
 public:
  enum class Appetite {
    none,         // No device could take a block.
    full_blocks,  // The devices are busy, so a block may as well grow.
    any_result,   // Cut as soon as that would complete a result.
  };

  BlockCutter(const RingPlan& plan, Ring& ring);

  // If there is nothing yet, the ring will wake the dispatcher when there is.
  std::optional<Cut> next(Appetite appetite);

  // Cuts the frames that end by that sample without waiting for more, and none after them.
  void close_at(std::optional<SampleIndex> end) { closing_ = end; }

  // What it has yet to cut before it closes, from the earliest frame on.
  Range left_to_cut();

  // Ends the products that `next` does not keep. Nothing is cut after this.
  std::optional<Ending> part(const RingPlan& next, const Kept& kept);

  // Goes on in the same ring, where one that has parted stands. A product that has changed begins
  // where its next frame would have.
  void succeed(const BlockCutter& earlier, const Kept& kept);

  std::vector<SampleIndex> next_frames();

 private:
  std::optional<Ring::Record> front();
  void begin_at(std::size_t product, Count start);
  Ending end(const Segment& segment);
  Count frames_within(std::size_t product, Count samples) const;
  Count next_start(std::size_t product) const;
  Count next_frame_end() const;
  Count next_result_end() const;
  Count next_frame_start() const;
  Count keep_position(const Segment& segment) const;
  Count full_block_end() const;
  Count last_result_end(Count samples, bool reductions_only) const;
  Block cut(const Segment& segment, Count end);

  const RingPlan& plan_;
  Ring& ring_;
  std::vector<Footprint> footprints_;
  std::vector<Count> frames_cut_;
  Count samples_cut_ = 0;
  std::optional<Count> own_end_;  // Frames that begin from here on are the next piece's.
  bool in_segment_ = false;
  std::optional<SampleIndex> closing_;
};

}  // namespace spectrad
