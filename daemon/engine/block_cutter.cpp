#include "daemon/engine/block_cutter.hpp"

#include <algorithm>

namespace spectrad {
namespace {

constexpr Count far_away = Count{1} << 62;

}  // namespace

BlockCutter::BlockCutter(const StreamPlan& plan, Ring& ring)
    : plan_(plan), ring_(ring), frames_cut_(plan.products.size()) {}

std::optional<Cut> BlockCutter::next(Appetite appetite) {
  while (const std::optional<Ring::Record> record = ring_.front()) {
    if (const Gap* gap = std::get_if<Gap>(&*record)) {
      ring_.pop();
      return *gap;
    }
    const auto& segment = std::get<Segment>(*record);
    if (segment.ended && segment.samples < next_frame_end()) {
      ring_.pop();
      std::ranges::fill(frames_cut_, 0);
      samples_cut_ = 0;
      return Ending{segment};
    }
    if (appetite == Appetite::none) break;

    const Count full = full_block_end();
    if (segment.samples >= full) {
      // Ending with a result saves a partial sum, its merge and a finishing task.
      const Count aligned = last_result_end(full, true);
      return cut(segment, aligned > samples_cut_ ? aligned : full);
    }
    if (segment.ended) return cut(segment, segment.samples);
    const Count wanted =
        appetite == Appetite::any_result ? std::min(full, next_result_end()) : full;
    if (segment.samples >= wanted) return cut(segment, last_result_end(segment.samples, false));
    if (ring_.await_samples(segment.first_sample + wanted)) break;
  }
  return std::nullopt;
}

Count BlockCutter::next_frame_end() const {
  Count end = far_away;
  for (std::size_t index = 0; index < frames_cut_.size(); ++index) {
    end = std::min(end, plan_.products[index].footprint.end_of(frames_cut_[index]));
  }
  return end;
}

Count BlockCutter::next_frame_start() const {
  Count start = far_away;
  for (std::size_t index = 0; index < frames_cut_.size(); ++index) {
    start = std::min(start, plan_.products[index].footprint.start_of(frames_cut_[index]));
  }
  return start;
}

Count BlockCutter::next_result_end() const {
  Count end = far_away;
  for (std::size_t index = 0; index < frames_cut_.size(); ++index) {
    const ProductPlan& product = plan_.products[index];
    if (product.result_frames == all_frames) continue;
    const Count frames = round_up(frames_cut_[index] + 1, product.result_frames);
    end = std::min(end, product.footprint.end_of(frames - 1));
  }
  return end;
}

// The end of the last frame that fits both a block and the ring.
Count BlockCutter::full_block_end() const {
  const Count limit =
      std::min(next_frame_end() - 1 + plan_.sizes.block_samples,
               round_down(next_frame_start(), plan_.layout.run) + plan_.ring_samples());
  Count end = 0;
  for (const ProductPlan& product : plan_.products) {
    const Count frames = product.footprint.frames_within(limit);
    if (frames > 0) end = std::max(end, product.footprint.end_of(frames - 1));
  }
  return end;
}

Count BlockCutter::last_result_end(Count samples, bool reductions_only) const {
  Count end = 0;
  for (const ProductPlan& product : plan_.products) {
    if (reductions_only && product.result_frames == 1) continue;
    const Count frames =
        round_down(product.footprint.frames_within(samples), product.result_frames);
    if (frames > 0) end = std::max(end, product.footprint.end_of(frames - 1));
  }
  return end;
}

Block BlockCutter::cut(const Segment& segment, Count end) {
  Block block{segment};
  for (std::size_t index = 0; index < frames_cut_.size(); ++index) {
    const Footprint& footprint = plan_.products[index].footprint;
    const Range frames{frames_cut_[index], footprint.frames_within(end) - frames_cut_[index]};
    block.frames.push_back(frames);
    if (frames.count == 0) continue;
    samples_cut_ = std::max(samples_cut_, footprint.end_of(frames.end() - 1));
    frames_cut_[index] = frames.end();
  }
  block.keep_position = segment.position + round_down(next_frame_start(), plan_.layout.run) *
                                               plan_.layout.sample_bytes();
  return block;
}

}  // namespace spectrad
