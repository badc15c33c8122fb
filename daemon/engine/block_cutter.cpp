#include "daemon/engine/block_cutter.hpp"

#include <algorithm>
#include <utility>

namespace spectrad {
namespace {

constexpr Count far_away = Count{1} << 62;

SampleIndex first_sample_of(const Ring::Record& record) {
  return std::visit([](const auto& either) { return either.first_sample; }, record);
}

}  // namespace

BlockCutter::BlockCutter(const RingPlan& plan, Ring& ring)
    : plan_(plan), ring_(ring), frames_cut_(plan.products.size()) {
  for (const ProductPlan& product : plan.products) footprints_.push_back(product.footprint);
}

std::optional<Cut> BlockCutter::next(Appetite appetite) {
  if (closing_ == 0) return std::nullopt;
  while (const std::optional<Ring::Record> record = front()) {
    if (closing_ && first_sample_of(*record) >= *closing_) break;
    if (const Gap* gap = std::get_if<Gap>(&*record)) {
      ring_.pop();
      return *gap;
    }
    const auto& segment = std::get<Segment>(*record);
    if (segment.ended && segment.samples < next_frame_end()) return end(segment);
    const Count samples =
        closing_ ? std::min(segment.samples, *closing_ - segment.first_sample) : segment.samples;
    if (appetite == Appetite::none || (closing_ && samples < next_frame_end())) break;

    const Count full = full_block_end();
    if (samples >= full) {
      // Ending with a result saves a partial sum, its merge and a finishing task.
      const Count aligned = last_result_end(full, true);
      return cut(segment, aligned > samples_cut_ ? aligned : full);
    }
    if (segment.ended || closing_) return cut(segment, samples);
    const Count wanted =
        appetite == Appetite::any_result ? std::min(full, next_result_end()) : full;
    if (samples >= wanted) return cut(segment, last_result_end(samples, false));
    if (ring_.await_samples(segment.first_sample + wanted)) break;
  }
  return std::nullopt;
}

std::optional<Ring::Record> BlockCutter::front() {
  if (footprints_.empty()) return std::nullopt;  // A forwarder empties the ring.
  std::optional<Ring::Record> record = ring_.front();
  const Segment* segment = record ? std::get_if<Segment>(&*record) : nullptr;
  if (segment == nullptr || std::exchange(in_segment_, true)) return record;
  const Piece* piece = segment->piece.get();
  samples_cut_ = piece != nullptr ? piece->offset : 0;
  own_end_.reset();
  if (piece != nullptr && !piece->ends_segment)
    own_end_ = piece->offset + piece->place.samples.count;
  for (std::size_t index = 0; index < footprints_.size(); ++index) {
    const std::string& name = plan_.products[index].name;
    const bool resumes = segment->resumed && segment->resumed->contains(name);
    begin_at(index, resumes ? segment->resumed->at(name) - segment->first_sample : 0);
    frames_cut_[index] = samples_cut_ / footprints_[index].hop;
  }
  return record;
}

// The ring may be just large enough for frames that begin on granules, if their hop keeps them so.
void BlockCutter::begin_at(std::size_t product, Count start) {
  const Count granule = plan_.layout.granule_samples();
  const Count step = footprints_[product].hop % granule == 0 ? granule : 1;
  footprints_[product].origin = round_down(std::max<Count>(start, 0), step);
  frames_cut_[product] = 0;
}

Ending BlockCutter::end(const Segment& segment) {
  Ending ending{segment, {}, segment.position + plan_.layout.bytes_of(segment.samples)};
  NextFrames next_frames;
  for (Count index = 0; index < std::ssize(footprints_); ++index) {
    const Footprint& footprint = footprints_[index];
    const Count frames = frames_cut_[index];
    const Count used = frames > 0 ? footprint.end_of(frames - 1) : footprint.origin;
    SegmentEnd end{segment.first_sample + segment.samples, segment.samples - used,
                   segment.stray_bytes, 0, segment.piece};
    if (segment.interrupted) {
      end = {next_frames[plan_.products[index].name] = segment.first_sample + next_start(index)};
    }
    ending.products.push_back({index, footprint, frames, end});
  }
  segment.interrupted ? ring_.pop_interrupted(std::move(next_frames)) : ring_.pop();
  in_segment_ = false;
  return ending;
}

Range BlockCutter::left_to_cut() {
  const std::optional<Ring::Record> record = front();
  if (!record || !closing_ || first_sample_of(*record) >= *closing_) return {};
  const auto* segment = std::get_if<Segment>(&*record);
  if (segment != nullptr && *closing_ - segment->first_sample < next_frame_end() &&
      *closing_ <= segment->first_sample + segment->samples) {
    return {};
  }
  const SampleIndex first =
      first_sample_of(*record) + (segment != nullptr ? next_frame_start() : 0);
  return {first, *closing_ - first};
}

std::optional<Ending> BlockCutter::part(const RingPlan& next, const Kept& kept) {
  closing_ = 0;
  const std::optional<Ring::Record> record = front();
  if (!in_segment_ || !record) return std::nullopt;
  Ending ending{std::get<Segment>(*record)};
  for (Count index = 0; index < std::ssize(footprints_); ++index) {
    const std::string& name = plan_.products[index].name;
    if (kept.contains(name)) continue;
    const SegmentEnd end{ending.segment.first_sample + next_start(index)};
    ending.products.push_back({index, footprints_[index], frames_cut_[index],
                               next.find(name) ? std::nullopt : std::optional(end)});
  }
  return ending;
}

void BlockCutter::succeed(const BlockCutter& earlier, const Kept& kept) {
  const std::optional<Ring::Record> record = ring_.front();
  in_segment_ = earlier.in_segment_;
  if (!in_segment_ || !record) return;
  samples_cut_ = earlier.samples_cut_;
  own_end_ = earlier.own_end_;
  for (std::size_t index = 0; index < footprints_.size(); ++index) {
    const std::string& name = plan_.products[index].name;
    const std::optional<Count> before = earlier.plan_.find(name);
    if (before && kept.contains(name)) {
      footprints_[index] = earlier.footprints_[*before];
      frames_cut_[index] = earlier.frames_cut_[*before];
    } else {
      begin_at(index, before ? earlier.next_start(*before) : earlier.next_frame_start());
    }
  }
  ring_.release(keep_position(std::get<Segment>(*record)));
}

std::vector<SampleIndex> BlockCutter::next_frames() {
  const SampleIndex head = ring_.next_sample();
  const std::optional<Ring::Record> record = front();
  std::vector<SampleIndex> starts(footprints_.size(), record ? first_sample_of(*record) : head);
  for (std::size_t index = 0; in_segment_ && index < starts.size(); ++index)
    starts[index] += next_start(index);
  return starts;
}

Count BlockCutter::frames_within(std::size_t product, Count samples) const {
  const Footprint& footprint = footprints_[product];
  return std::min(footprint.frames_within(samples), own_end_.value_or(far_away) / footprint.hop);
}

Count BlockCutter::next_start(std::size_t product) const {
  return footprints_[product].start_of(frames_cut_[product]);
}

Count BlockCutter::next_frame_end() const {
  Count end = far_away;
  for (std::size_t index = 0; index < frames_cut_.size(); ++index) {
    if (next_start(index) < own_end_.value_or(far_away))
      end = std::min(end, footprints_[index].end_of(frames_cut_[index]));
  }
  return end;
}

Count BlockCutter::next_frame_start() const {
  Count start = far_away;
  for (std::size_t index = 0; index < frames_cut_.size(); ++index) {
    start = std::min(start, next_start(index));
  }
  return start;
}

Count BlockCutter::keep_position(const Segment& segment) const {
  return segment.position +
         plan_.layout.bytes_of(round_down(next_frame_start(), plan_.layout.granule_samples()));
}

Count BlockCutter::next_result_end() const {
  Count end = far_away;
  for (std::size_t index = 0; index < frames_cut_.size(); ++index) {
    const ProductPlan& product = plan_.products[index];
    if (product.result_frames == all_frames) continue;
    const Count frames = round_up(frames_cut_[index] + 1, product.result_frames);
    end = std::min(end, footprints_[index].end_of(frames - 1));
  }
  return end;
}

// The end of the last frame that fits both a block and the ring.
Count BlockCutter::full_block_end() const {
  const Count limit = std::min(
      next_frame_end() - 1 + plan_.sizes.block_samples,
      round_down(next_frame_start(), plan_.layout.granule_samples()) + plan_.ring_samples());
  Count end = 0;
  for (std::size_t index = 0; index < footprints_.size(); ++index) {
    const Count frames = frames_within(index, limit);
    if (frames > 0) end = std::max(end, footprints_[index].end_of(frames - 1));
  }
  return end;
}

Count BlockCutter::last_result_end(Count samples, bool reductions_only) const {
  Count end = 0;
  for (std::size_t index = 0; index < footprints_.size(); ++index) {
    const Count result_frames = plan_.products[index].result_frames;
    if (reductions_only && result_frames == 1) continue;
    const Count frames = round_down(frames_within(index, samples), result_frames);
    if (frames > 0) end = std::max(end, footprints_[index].end_of(frames - 1));
  }
  return end;
}

Block BlockCutter::cut(const Segment& segment, Count end) {
  Block block{segment, footprints_};
  for (std::size_t index = 0; index < frames_cut_.size(); ++index) {
    const Footprint& footprint = footprints_[index];
    const Range frames{frames_cut_[index],
                       std::max<Count>(0, frames_within(index, end) - frames_cut_[index])};
    block.frames.push_back(frames);
    if (frames.count == 0) continue;
    samples_cut_ = std::max(samples_cut_, footprint.end_of(frames.end() - 1));
    frames_cut_[index] = frames.end();
  }
  block.keep_position = keep_position(segment);
  block.arrived =
      segment.piece ? segment.piece->arrived : ring_.arrival_of(segment.first_sample + end - 1);
  return block;
}

}  // namespace spectrad
