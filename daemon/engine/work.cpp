#include "daemon/engine/work.hpp"

#include <algorithm>

namespace spectrad {

Work Work::split_off(std::size_t job, const RingPlan& plan) {
  Work single = *this;
  single.parts = {parts[job]};
  parts.erase(parts.begin() + static_cast<Count>(job));
  single.counts_non_finite = counts_non_finite && parts.empty();
  for (Work* work : {this, &single}) {
    work->task.jobs.clear();
    work->task.output = {};
    for (const auto& part : work->parts)
      work->task.add(part->job, plan.products[part->job.product]);
  }
  return single;
}

Count aim(Task& task, const RingPlan& plan, Count position, Range samples, Count first_fresh) {
  const Count origin = round_down(samples.first, plan.layout.granule_samples());
  task.input_offset = (position + plan.layout.bytes_of(origin)) % plan.ring_bytes;
  task.samples = {samples.first - origin, samples.count};
  task.first_fresh = std::clamp(first_fresh, samples.first, samples.end()) - origin;
  return origin;
}

}  // namespace spectrad
