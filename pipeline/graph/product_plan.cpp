#include "pipeline/graph/product_plan.hpp"

#include <algorithm>
#include <tuple>

namespace spectrad {

std::vector<const Program*> ProductPlan::programs() const {
  std::vector<const Program*> all{&per_frame, &per_result};
  for (const Round& round : rounds) all.push_back(&round.program);
  return all;
}

bool ProductPlan::operator==(const ProductPlan& other) const {
  const auto work = [](const ProductPlan& plan) {
    return std::tie(plan.name, plan.footprint, plan.precision, plan.per_frame, plan.reduction,
                    plan.result_frames, plan.aligned_seconds, plan.per_result, plan.rounds,
                    plan.may_fuse, plan.zoom);
  };
  return work(*this) == work(other) &&
         (detector && other.detector ? *detector == *other.detector : detector == other.detector);
}

Count ProductPlan::zoomed_bytes(Count frames) const {
  if (!zoom) return 0;
  return zoom->values_in((frames - 1) * footprint.hop + footprint.span) * 2 * real_bytes(precision);
}

Count ProductPlan::result_bytes() const {
  if (in_slabs()) return rounds.back().planes * rounds.back().across * rounds.back().cell_bytes;
  return (reduces() ? per_result : per_frame).back().sweep.reals() * real_bytes(precision);
}

Count ProductPlan::working_bytes() const {
  Count reals = 0;
  for (const Program* program : programs()) reals = std::max(reals, working_reals(*program));
  return reals * real_bytes(precision);
}

}  // namespace spectrad
