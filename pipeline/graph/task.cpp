#include "pipeline/graph/task.hpp"

#include <algorithm>

namespace spectrad {
namespace {

Count padded(Count bytes) {
  return round_up(bytes, output_alignment);
}

Count first_frame_last_sample(const Task& task, const RingPlan& plan) {
  Count last = task.samples.end() - 1;
  for (const Job& job : task.jobs)
    last = std::min(last, job.first_sample + plan.products[job.product].footprint.reach() - 1);
  return last;
}

}  // namespace

Job split_frames(const ProductPlan& product, Range frames) {
  Job job{.result_frames = product.result_frames,
          .stream_sample = product.footprint.start_of(frames.first),
          .stream_hop = product.footprint.hop,
          .first_frame = frames.first};
  if (const Count begun = frames.first % product.result_frames; begun > 0) {
    job.head_frames = std::min(frames.count, product.result_frames - begun);
  }
  job.results = (frames.count - job.head_frames) / product.result_frames;
  job.tail_frames = (frames.count - job.head_frames) % product.result_frames;
  job.first_result = (frames.first + job.head_frames) / product.result_frames;
  return job;
}

JobLayout::JobLayout(const ProductPlan& product, const Job& job, Count channels) {
  const Count sum = padded(product.sum_channels(channels) * product.sum_bytes());
  const Count rows = job.results * product.result_channels(channels);
  results = job.head_frames > 0 ? sum : 0;
  weights = results + padded(rows * product.result_bytes());
  marks = weights + padded(rows * product.weight_bytes());
  tail = marks + padded(rows * product.mark_bytes());
  bytes = tail + (job.tail_frames > 0 ? sum : 0);
}

Count Task::counts_bytes() const {
  return padded(Count{sizeof(OutputHeader)} + std::ssize(jobs) * Count{sizeof(RangeFaults)});
}

void Task::add(Job job, const ProductPlan& product) {
  const Count counts_before = counts_bytes();
  job.output_offset = std::max(output.count, counts_before);
  job.faults_offset = Count{sizeof(OutputHeader)} + std::ssize(jobs) * Count{sizeof(RangeFaults)};
  jobs.push_back(job);
  if (const Count growth = counts_bytes() - counts_before; growth > 0) {
    for (Job& each : jobs) each.output_offset += growth;
  }
  output.count = jobs.back().output_offset + JobLayout(product, job, channels.count).bytes;
}

Range Leg::frames_of(const Job& job, const Footprint& footprint) const {
  if (count == 1) return {0, job.frames()};
  const auto frames_before = [&](Count sample) {
    return std::min(job.frames(), footprint.frames_within(sample - job.first_sample));
  };
  return {frames_before(ends.first), frames_before(ends.end()) - frames_before(ends.first)};
}

Count Task::leg_count(const RingPlan& plan) const {
  if (kind != Kind::block || plan.sizes.run_blocks == 1) return 1;
  return divide_up(samples.end() - first_frame_last_sample(*this, plan), plan.sizes.block_samples);
}

// A leg may have no frames, if they are far apart. It then has no samples either.
std::vector<Leg> Task::legs(const RingPlan& plan) const {
  const Count count = leg_count(plan);
  if (count == 1) return {{.samples = samples, .first_fresh = first_fresh}};
  std::vector<Leg> all;
  const Count block = plan.sizes.block_samples;
  for (Count covered = first_fresh; std::ssize(all) < count;) {
    const Count index = std::ssize(all);
    Leg leg{.index = index,
            .count = count,
            .ends = {first_frame_last_sample(*this, plan) + index * block, block}};
    Count first = samples.end();
    Count end = 0;
    for (const Job& job : jobs) {
      const Footprint& footprint = plan.products[job.product].footprint;
      const Range frames = leg.frames_of(job, footprint);
      if (frames.count == 0) continue;
      first = std::min(first, job.first_sample + footprint.start_of(frames.first));
      end = std::max(end, job.first_sample + footprint.end_of(frames.end() - 1));
    }
    if (end > 0) leg.samples = {first, end - first};
    leg.first_fresh = std::clamp(covered, leg.samples.first, leg.samples.end());
    covered = std::max(covered, end);
    all.push_back(leg);
  }
  return all;
}

Count Task::cost(const RingPlan& plan) const {
  if (kind == Kind::slab) return working_reals(round(plan).program) / 2 + 1;
  Count points = 0;
  for (const Job& job : jobs) {
    const ProductPlan& product = plan.products[job.product];
    const Count frames = kind == Kind::finish ? 1 : job.frames();
    points += frames * product.footprint.points *
              std::max(channels.count, product.result_channels(channels.count));
  }
  return points;
}

}  // namespace spectrad
