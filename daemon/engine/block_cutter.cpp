#include "daemon/engine/block_cutter.hpp"

#include <algorithm>
#include <utility>

namespace spectrad {

BlockCutter::BlockCutter(const StreamPlan& stream, Count ring_index, const Revisions& revisions,
                         Ring& ring, std::function<SampleIndex()> idle_at)
    : plan_(stream.rings[ring_index]),
      ring_(ring),
      ring_index_(ring_index),
      revisions_(revisions),
      idle_at_(std::move(idle_at)),
      sample_rate_(stream.input().sample_rate),
      carried_(plan_.products.size()) {
  for (Count product = 0; product < std::ssize(plan_.products); ++product)
    cursors_.emplace_back(revisions, ProductPlace{ring_index, product});
}

std::optional<Cut> BlockCutter::next(Appetite appetite) {
  if (closing_ == 0) return std::nullopt;
  while (true) {
    const std::optional<Ring::Record> record = front();
    if (std::optional<Ending> turning = move_on(record)) return std::move(*turning);
    if (!record || first_sample_of(*record) >= closing_.value_or(std::numeric_limits<Count>::max()))
      break;
    if (const Gap* gap = std::get_if<Gap>(&*record)) {
      ring_.pop();
      return *gap;
    }
    const auto& segment = std::get<Segment>(*record);
    if (is_used_up(record)) return end(segment);
    const Count samples =
        closing_ ? std::min(segment.samples, *closing_ - segment.first_sample) : segment.samples;
    if (appetite == Appetite::none || (closing_ && samples < next_frame_end())) break;

    const Count full = full_block_end(segment, samples);
    if (samples >= full) {
      // Ending with a result saves a partial sum, its merge and a finishing task.
      return cut(segment, new_result_end(full).value_or(full));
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
  if (cursors_.empty()) return std::nullopt;  // A forwarder empties the ring.
  std::optional<Ring::Record> record = ring_.front();
  const Segment* segment = record ? std::get_if<Segment>(&*record) : nullptr;
  if (segment != nullptr && !in_segment_) begin(*segment);
  return record;
}

bool BlockCutter::is_used_up(const std::optional<Ring::Record>& record) const {
  const Segment* segment = record ? std::get_if<Segment>(&*record) : nullptr;
  return segment != nullptr && segment->ended && segment->samples < next_frame_end();
}

// Takes each product to the revision of its next frame, but stops at one that it has to tell of.
std::optional<Ending> BlockCutter::move_on(const std::optional<Ring::Record>& record) {
  // Readers hear of a segment's end before they hear of a change that comes after it.
  if (is_used_up(record)) return std::nullopt;
  Ending turning;
  for (Count index = 0; index < std::ssize(cursors_); ++index) {
    ProductCursor& cursor = cursors_[index];
    if (!revisions_.after(cursor.revision())) continue;
    const SampleIndex next_frame = next_frame_sample(index);
    for (Count before = cursor.revision().version; cursor.move_on(next_frame);) {
      const Revision::Product& now = cursor.revision().product({ring_index_, index});
      if (std::max(now.restarted_in, now.changed_in) <= before) continue;
      Ending::Product& product = turning.products.emplace_back(Ending::Product{index});
      if (now.restarted_in <= before) {
        product.turn = Turn{Change{now.changed_at, next_result_sample(index)}};
        break;
      }
      if (in_segment_) product.last = cursor.end_result(*timeline_);
      product.turn =
          Turn{Change{next_frame, next_frame}, revisions_.find(cursor.revision().version)};
      break;
    }
  }
  if (turning.products.empty()) return std::nullopt;
  if (in_segment_) turning.anchor = timeline_->anchor();
  return turning;
}

SampleIndex BlockCutter::next_frame_sample(Count product) {
  const SampleIndex otherwise = next_segment_sample();
  return in_segment_ || interrupted_ ? timeline_->sample_at(cursors_[product].next_start())
                                     : otherwise;
}

SampleIndex BlockCutter::next_result_sample(Count product) {
  const SampleIndex otherwise = next_segment_sample();
  return in_segment_ || interrupted_ ? cursors_[product].next_result_sample(*timeline_) : otherwise;
}

// The ring's end is read first, since the input may open a segment meanwhile.
SampleIndex BlockCutter::next_segment_sample() {
  const SampleIndex idle_at = idle_at_();
  const std::optional<Ring::Record> record = front();
  return record ? first_sample_of(*record) : idle_at;
}

void BlockCutter::begin(const Segment& segment) {
  in_segment_ = true;
  interrupted_.reset();
  timeline_ = segment.timeline;
  if (!timeline_) {
    timeline_ = std::make_shared<Timeline>(
        Anchor{segment.first_sample, segment.dating, sample_rate_}, 1, segment.first_sample);
  }
  const Piece* piece = segment.piece.get();
  samples_cut_ = piece != nullptr ? piece->offset : 0;
  own_end_.reset();
  if (piece != nullptr && !piece->ends_segment)
    own_end_ = piece->offset + piece->place.samples.count;
  for (std::size_t index = 0; index < cursors_.size(); ++index) {
    const ProductPlan& product = plan_.products[index];
    const bool resumes = segment.resumed && segment.resumed->contains(product.name);
    const Count start = resumes ? segment.resumed->at(product.name) - segment.first_sample : 0;
    cursors_[index].begin(origin_near(index, start), samples_cut_ / product.footprint.hop);
  }
}

// The ring may be just large enough for frames that begin on granules, if their hop keeps them so.
Count BlockCutter::origin_near(std::size_t product, Count start) const {
  const Count granule = plan_.layout.granule_samples();
  const Count step = plan_.products[product].footprint.hop % granule == 0 ? granule : 1;
  return round_down(std::max<Count>(start, 0), step);
}

Ending BlockCutter::end(const Segment& segment) {
  Ending ending{segment, timeline_->anchor()};
  ending.keep_position = segment.position + plan_.layout.bytes_of(segment.samples);
  NextFrames next_frames;
  for (Count index = 0; index < std::ssize(cursors_); ++index) {
    const ProductPlan& plan = plan_.products[index];
    ProductCursor& cursor = cursors_[index];
    Ending::Product& product = ending.products.emplace_back(Ending::Product{index});
    product.end = end_of(segment, cursor);
    product.last_is_whole = plan.result_frames == all_frames && !segment.interrupted;
    product.is_carried = segment.interrupted && carried_[index];
    if (!product.is_carried) product.last = cursor.end_result(*timeline_);
    if (!segment.interrupted) continue;
    product.end = {cursor.next_result_sample(*timeline_)};
    next_frames[plan.name] = segment.first_sample + cursor.next_start();
  }
  if (const SampleIndex next = segment.first_sample + segment.samples; !segment.interrupted)
    ring_.take_missing(next, next);
  segment.interrupted ? ring_.pop_interrupted(std::move(next_frames)) : ring_.pop();
  if (segment.interrupted) interrupted_ = segment;
  in_segment_ = false;
  return ending;
}

SegmentEnd BlockCutter::end_of(const Segment& segment, const ProductCursor& cursor) const {
  SegmentEnd end = segment.timeline ? segment.timeline->end
                                    : SegmentEnd{segment.first_sample + segment.samples, 0,
                                                 segment.stray_bytes, 0, segment.piece};
  // Frames that overlap can reach into a gap that a derived ring was given.
  end.unused_samples = std::max<Count>(0, end.next_sample - cursor.used_until(*timeline_));
  return end;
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

bool BlockCutter::has_more() {
  const std::optional<Ring::Record> record = front();
  if (!record) return false;
  const auto* segment = std::get_if<Segment>(&*record);
  return segment == nullptr || segment->ended || segment->samples >= next_frame_end();
}

std::optional<Ending> BlockCutter::part(const StreamPlan& next, const Kept& kept) {
  closing_ = 0;
  const std::optional<Ring::Record> record = front();
  if (!in_segment_ || !record) return std::nullopt;
  Ending ending{std::get<Segment>(*record), timeline_->anchor()};
  for (Count index = 0; index < std::ssize(cursors_); ++index) {
    const std::string& name = plan_.products[index].name;
    if (kept.contains(name)) continue;
    Ending::Product& product = ending.products.emplace_back(
        Ending::Product{index, cursors_[index].end_result(*timeline_)});
    if (!next.find(name)) product.end = {cursors_[index].next_result_sample(*timeline_)};
  }
  return ending;
}

void BlockCutter::succeed(const BlockCutter& earlier, const Kept& kept) {
  in_segment_ = earlier.in_segment_;
  if (!in_segment_) return;
  timeline_ = earlier.timeline_;
  samples_cut_ = earlier.samples_cut_;
  own_end_ = earlier.own_end_;
  for (std::size_t index = 0; index < cursors_.size(); ++index) {
    const std::string& name = plan_.products[index].name;
    const std::optional<Count> before = earlier.plan_.find(name);
    if (before && kept.contains(name)) {
      cursors_[index].succeed(earlier.cursors_[*before]);
    } else {
      cursors_[index].begin(origin_near(
          index, before ? earlier.cursors_[*before].next_start() : earlier.next_frame_start()));
    }
  }
}

void BlockCutter::resume(std::shared_ptr<Timeline> timeline, std::span<const Count> starts) {
  in_segment_ = true;
  timeline_ = std::move(timeline);
  for (std::size_t index = 0; index < cursors_.size(); ++index)
    cursors_[index].begin(starts[index]);
}

bool BlockCutter::has_position() {
  front();
  return in_segment_ || interrupted_;
}

Count BlockCutter::frames_within(const ProductCursor& cursor, Count samples) const {
  const Footprint& footprint = cursor.footprint();
  return std::min(footprint.frames_within(samples), own_end_.value_or(far_away) / footprint.hop);
}

Count BlockCutter::next_frame_end() const {
  Count end = far_away;
  for (const ProductCursor& cursor : cursors_) {
    if (cursor.next_start() < own_end_.value_or(far_away)) end = std::min(end, cursor.next_end());
  }
  return end;
}

Count BlockCutter::next_frame_start() const {
  Count start = far_away;
  for (const ProductCursor& cursor : cursors_) start = std::min(start, cursor.next_start());
  return start;
}

Count BlockCutter::keep_position(const Segment& segment) const {
  return segment.position +
         plan_.layout.bytes_of(round_down(next_frame_start(), plan_.layout.granule_samples()));
}

Count BlockCutter::next_result_end() const {
  Count end = far_away;
  for (const ProductCursor& cursor : cursors_)
    end = std::min(end, cursor.next_result_end(*timeline_));
  return end;
}

// The end of the last frame that fits both a run of blocks and the ring. A block is also full just
// before a new revision, and before a frame among the `samples` that have come which cannot be in
// its product's job.
Count BlockCutter::full_block_end(const Segment& segment, Count samples) const {
  Count limit = std::min(
      next_frame_end() - 1 + plan_.sizes.run_samples(),
      round_down(next_frame_start(), plan_.layout.granule_samples()) + plan_.ring_samples());
  if (plan_.flags_missing)
    limit = std::min(limit,
                     std::max(next_frame_end(), ring_.end_of_task_flags() - segment.first_sample));
  for (const ProductCursor& cursor : cursors_) {
    if (const Count revised = cursor.next_revised_frame(*timeline_);
        revised < frames_within(cursor, limit))
      limit = cursor.footprint().end_of(revised) - 1;
    const Count frames = frames_within(cursor, std::min(limit, samples));
    if (const Count stop = cursor.end_of_job(frames, *timeline_); stop < frames)
      limit = cursor.footprint().end_of(stop) - 1;
  }
  Count end = 0;
  for (const ProductCursor& cursor : cursors_) {
    const Count frames = frames_within(cursor, limit);
    if (frames > 0) end = std::max(end, cursor.footprint().end_of(frames - 1));
  }
  return end;
}

// The end of the last reduction within so many samples, if no block has had it yet.
std::optional<Count> BlockCutter::new_result_end(Count samples) const {
  const Count end = last_result_end(samples, true);
  return end > samples_cut_ ? std::optional(end) : std::nullopt;
}

Count BlockCutter::last_result_end(Count samples, bool reductions_only) const {
  Count end = 0;
  for (std::size_t index = 0; index < cursors_.size(); ++index) {
    if (reductions_only && plan_.products[index].result_frames == 1) continue;
    const ProductCursor& cursor = cursors_[index];
    end = std::max(end, cursor.last_result_end(frames_within(cursor, samples), *timeline_));
  }
  return end;
}

Block BlockCutter::cut(const Segment& segment, Count end) {
  Block block{segment, timeline_->anchor()};
  for (ProductCursor& cursor : cursors_) {
    block.stretches.push_back(cursor.cut(frames_within(cursor, end), *timeline_));
    samples_cut_ = std::max(samples_cut_, block.stretches.back().offsets.end());
  }
  timeline_->forget_before(next_frame_start());
  block.keep_position = keep_position(segment);
  if (plan_.flags_missing)
    block.missing =
        ring_.take_missing(segment.first_sample + end, segment.first_sample + next_frame_start());
  block.arrived =
      segment.piece ? segment.piece->arrived : ring_.arrival_of(segment.first_sample + end - 1);
  return block;
}

}  // namespace spectrad
