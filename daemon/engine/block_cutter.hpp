// Decides where the samples of one ring are cut into blocks, and which frames each block has. The
// dispatcher calls it, on the engine's thread. Offsets are as in timeline.hpp.
#pragma once

#include <functional>
#include <set>
#include <vector>

#include "daemon/engine/product_cursor.hpp"
#include "daemon/engine/ring.hpp"

namespace spectrad {

// The products that a stream's next plan has just as the present one does. A product is kept only
// if the one that it takes its samples from is.
using Kept = std::set<std::string>;

// The frames that end in one part of a segment.
struct Block {
  Segment segment;
  Anchor anchor;
  std::vector<Stretch> stretches;  // By product.
  Count keep_position = 0;         // No later block reaches back beyond this byte of the ring.
  Instant arrived;                 // When its last sample did.
  std::vector<Missing> missing;
};

// A product moves on to a revision that its readers have to be told of.
struct Turn {
  Change change;
  RevisionPointer restarts_with;  // If it gets a new description. Otherwise null.
};

// A segment has no more frames, of all products or of some. Or some products move on to another
// revision.
struct Ending {
  struct Product {
    Count index = 0;
    std::optional<ResultSpan> last;  // The result that the ending completes, or cuts short.
    std::optional<SegmentEnd> end;   // None if another product of its name goes on.
    bool last_is_whole = false;      // It reduces all of a segment, which has really ended.
    bool is_carried = false;         // Its unfinished result goes on in the next ring or process.
    std::optional<Turn> turn;
  };

  Segment segment;
  Anchor anchor;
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

  // `idle_at` gives the stream's index at which the next segment will begin, at the earliest.
  BlockCutter(const StreamPlan& stream, Count ring_index, const Revisions& revisions, Ring& ring,
              std::function<SampleIndex()> idle_at);

  // If there is nothing yet, the ring will wake the dispatcher when there is.
  std::optional<Cut> next(Appetite appetite);

  // The stream's index at which a product's next frame begins, or next result, at the earliest.
  SampleIndex next_frame_sample(Count product);
  SampleIndex next_result_sample(Count product);

  // The rest is for reloads and restarts.

  // Cuts the frames that end by that index of the ring without waiting for more, and none after
  // them. So 0 stops all cutting, and `far_away` cuts whatever there is.
  void close_at(std::optional<SampleIndex> end) { closing_ = end; }

  // What it has yet to cut of the input's ring before it closes, from the earliest frame on.
  Range left_to_cut();

  // True if the ring holds a frame that has not been cut, or the end of a segment, or a gap.
  bool has_more();

  // Ends the products that `next` does not keep. Nothing is cut after this.
  std::optional<Ending> part(const StreamPlan& next, const Kept& kept);

  // Goes on in the same segment, where a cutter that has parted stands. A product that has changed
  // begins where its next frame would have.
  void succeed(const BlockCutter& earlier, const Kept& kept);

  // Whether an interrupted segment leaves the product's result unfinished, to go on elsewhere.
  void set_carried(Count product, bool is_carried) { carried_[product] = is_carried; }
  bool is_carried(Count product) const { return carried_[product]; }

  // Begins a derived ring's first segment, with each product at the offset given for it.
  void resume(std::shared_ptr<Timeline> timeline, std::span<const Count> starts);

  // True if the cursors stand in a segment, or where an interrupted one has left them.
  bool has_position();
  const Timeline& timeline() const { return *timeline_; }
  ProductCursor& cursor(Count product) { return cursors_[product]; }
  const ProductCursor& cursor(Count product) const { return cursors_[product]; }
  Count next_frame_start() const;  // The earliest, of all products.
  const std::optional<Segment>& interrupted() const { return interrupted_; }

  // The byte of the ring before which nothing more will be read.
  Count keep_position(const Segment& segment) const;

 private:
  std::optional<Ring::Record> front();
  bool is_used_up(const std::optional<Ring::Record>& record) const;
  std::optional<Ending> move_on(const std::optional<Ring::Record>& record);
  SampleIndex next_segment_sample();
  void begin(const Segment& segment);
  Count origin_near(std::size_t product, Count start) const;
  Ending end(const Segment& segment);
  SegmentEnd end_of(const Segment& segment, const ProductCursor& cursor) const;
  Count frames_within(const ProductCursor& cursor, Count samples) const;
  Count next_frame_end() const;
  Count next_result_end() const;
  Count full_block_end(const Segment& segment, Count samples) const;
  std::optional<Count> new_result_end(Count samples) const;
  Count last_result_end(Count samples, bool reductions_only) const;
  Block cut(const Segment& segment, Count end);

  const RingPlan& plan_;
  Ring& ring_;
  Count ring_index_;
  const Revisions& revisions_;
  std::function<SampleIndex()> idle_at_;
  double sample_rate_;
  std::vector<ProductCursor> cursors_;
  std::vector<bool> carried_;
  std::shared_ptr<Timeline> timeline_;  // Of the present segment.
  Count samples_cut_ = 0;
  std::optional<Count> own_end_;  // Frames that begin from here on are the next piece's.
  bool in_segment_ = false;
  std::optional<Segment> interrupted_;
  std::optional<SampleIndex> closing_;
};

}  // namespace spectrad
