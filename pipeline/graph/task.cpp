#include "pipeline/graph/task.hpp"

#include <algorithm>

namespace spectrad {
namespace {

Count padded(Count bytes) {
  return round_up(bytes, output_alignment);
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
  marks = results + padded(rows * product.result_bytes());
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
