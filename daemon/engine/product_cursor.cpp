#include "daemon/engine/product_cursor.hpp"

#include <algorithm>

namespace spectrad {

ProductCursor::ProductCursor(const Revisions& revisions, ProductPlace place)
    : revisions_(&revisions), place_(place), revision_(revisions.all().front()) {
  const ProductPlan& product = revision_->plan.product(place);
  result_frames_ = product.result_frames;
  aligned_seconds_ = product.aligned_seconds;
  most_results_ = revision_->plan.rings[place.ring].run_results(product);
  footprint_ = product.footprint;
}

void ProductCursor::begin(Count origin, Count frames_done) {
  footprint_.origin = origin;
  frames_cut_ = frames_done;
  open_ = {frames_done / result_frames_, frames_done};
}

void ProductCursor::continue_result(SampleIndex first_sample, Count frames) {
  open_.first_frame -= frames;
  open_.first_sample = first_sample;
  open_.revision = revision_;
}

void ProductCursor::succeed(const ProductCursor& earlier) {
  footprint_ = earlier.footprint_;
  frames_cut_ = earlier.frames_cut_;
  open_ = earlier.open_;
}

ProductVersions ProductCursor::versions() const {
  return {revision_->version, result_revision()->version};
}

void ProductCursor::take_up(ProductVersions versions) {
  revision_ = revisions_->up_to(versions.frame);
  open_.revision = revisions_->up_to(versions.result);
}

bool ProductCursor::move_on(SampleIndex next_frame_sample) {
  RevisionPointer next = revisions_->after(*revision_);
  if (!next || revisions_->is_held_back(*next) ||
      next->first_sample_for(place_) > next_frame_sample)
    return false;
  revision_ = std::move(next);
  return true;
}

Count ProductCursor::next_revised_frame(const Timeline& timeline) const {
  const RevisionPointer next = revisions_->after(*revision_);
  if (!next) return far_away;
  const Count frame = first_frame_from(next->first_sample_for(place_), timeline);
  return round_up(std::max(frames_cut_ + 1, frame), footprint_.group);
}

Count ProductCursor::first_frame_from(SampleIndex sample, const Timeline& timeline) const {
  return divide_up(timeline.offset_from(sample) - footprint_.origin, footprint_.hop);
}

SampleIndex ProductCursor::next_result_sample(const Timeline& timeline) const {
  return open_frames() > 0 ? open_.first_sample : sample_of(frames_cut_, timeline);
}

SampleIndex ProductCursor::used_until(const Timeline& timeline) const {
  return frames_cut_ > 0 || open_frames() > 0
             ? timeline.reach_at(footprint_.end_of(frames_cut_ - 1))
             : sample_of(0, timeline);
}

Count ProductCursor::next_result_end(const Timeline& timeline) const {
  const Count end = end_of_open_result(timeline);
  return end < far_away / footprint_.hop ? footprint_.end_of(end - 1) : far_away;
}

// The first frame that cannot share a job with the next one, whatever the results' lengths are.
// A job's frames are evenly spaced in the stream, and all have the same revision.
Count ProductCursor::next_change(const Timeline& timeline) const {
  const Count even = (timeline.end_of_run(next_start()) - footprint_.origin) / footprint_.hop;
  return std::clamp(round_down(even, footprint_.group), frames_cut_ + footprint_.group,
                    next_revised_frame(timeline));
}

Count ProductCursor::end_of_result(Count first_frame, SampleIndex first_sample,
                                   const Timeline& timeline) const {
  if (result_frames_ == all_frames) return far_away;
  if (!aligned_seconds_) return first_frame + result_frames_;
  return first_frame_from(timeline.anchor().next_boundary(first_sample, *aligned_seconds_),
                          timeline);
}

// A restart can date the samples anew, and so move the boundary to before frames that are summed.
Count ProductCursor::end_of_open_result(const Timeline& timeline) const {
  return std::max(frames_cut_ + 1,
                  end_of_result(open_.first_frame, next_result_sample(timeline), timeline));
}

Job ProductCursor::split(Count limit, const Timeline& timeline) const {
  limit = std::clamp(limit, frames_cut_, next_change(timeline));
  Job job{.result_frames = result_frames_};
  if (open_frames() > 0)
    job.head_frames = std::min(limit, end_of_open_result(timeline)) - frames_cut_;
  Count frame = frames_cut_ + job.head_frames;
  if (!aligned_seconds_) {
    job.results = (limit - frame) / result_frames_;
    job.tail_frames = (limit - frame) % result_frames_;
    return job;
  }
  while (frame < limit) {
    const Count frames = end_of_result(frame, sample_of(frame, timeline), timeline) - frame;
    if (frame + frames > limit) {
      job.tail_frames = limit - frame;
      break;
    }
    if (job.results > 0 && (frames != job.result_frames || job.results == most_results_)) break;
    job.result_frames = frames;
    ++job.results;
    frame += frames;
  }
  return job;
}

Count ProductCursor::end_of_job(Count limit, const Timeline& timeline) const {
  return frames_cut_ + split(limit, timeline).frames();
}

Count ProductCursor::last_result_end(Count limit, const Timeline& timeline) const {
  const Job job = split(limit, timeline);
  const Count end = frames_cut_ + job.frames() - job.tail_frames;
  return end >= end_of_open_result(timeline) ? footprint_.end_of(end - 1) : 0;
}

Stretch ProductCursor::cut(Count limit, const Timeline& timeline) {
  Stretch stretch{split(limit, timeline)};
  Job& job = stretch.job;
  if (job.frames() == 0) return stretch;
  const Count end = frames_cut_ + job.frames();
  stretch.revision = revision_;
  job.version = revision_->version;
  job.first_frame = frames_cut_;
  job.clock = timeline.anchor().clock();
  job.stream_sample = sample_of(frames_cut_, timeline);
  job.stream_hop = sample_of(frames_cut_ + 1, timeline) - job.stream_sample;
  stretch.offsets = {next_start(), footprint_.end_of(end - 1) - next_start()};
  stretch.samples = {job.stream_sample,
                     timeline.reach_at(stretch.offsets.end()) - job.stream_sample};

  const Count after_head = frames_cut_ + job.head_frames;
  if (job.head_frames > 0 && after_head == end_of_open_result(timeline))
    stretch.completed = close_results(1, after_head, timeline);
  frames_cut_ = after_head;
  job.first_result = open_.number;
  if (job.results > 0) stretch.whole = close_results(job.results, end - job.tail_frames, timeline);
  open_.first_sample = next_result_sample(timeline);
  open_.revision = result_revision();
  frames_cut_ = end;
  return stretch;
}

std::optional<ResultSpan> ProductCursor::end_result(const Timeline& timeline) {
  if (open_frames() == 0) return std::nullopt;
  return close_results(1, frames_cut_, timeline);
}

// The results run from the start of the open one up to `end_frame`.
ResultSpan ProductCursor::close_results(Count count, Count end_frame, const Timeline& timeline) {
  const SampleIndex first = next_result_sample(timeline);
  const SampleIndex end = sample_of(end_frame, timeline);
  ResultSpan span{{first, end - first, timeline.anchor().dating_of(first), count,
                   (end_frame - open_.first_frame) / count},
                  open_.first_frame,
                  open_.number,
                  timeline.reach_at(footprint_.end_of(end_frame - 1)) - end,
                  result_revision()};
  open_ = {open_.number + count, end_frame};
  frames_cut_ = end_frame;
  return span;
}

}  // namespace spectrad
