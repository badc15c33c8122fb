#include "pipeline/graph/product_plan.hpp"

#include <algorithm>
#include <tuple>

#include "pipeline/graph/program_builder.hpp"

namespace spectrad {

// The rule for events follows from the marks' routine.
bool ProductPlan::operator==(const ProductPlan& other) const {
  const auto work = [](const ProductPlan& plan) {
    return std::tie(plan.name, plan.footprint, plan.precision, plan.may_fuse, plan.per_frame,
                    plan.reduction, plan.result_frames, plan.aligned_seconds, plan.per_result,
                    plan.weights, plan.rounds, plan.marks);
  };
  return work(*this) == work(other);
}

Count ProductPlan::frame_rounds() const {
  const auto folding = std::ranges::find(rounds, Round::Role::folds, &Round::role);
  return folding - rounds.begin() + (folding != rounds.end() ? 1 : 0);
}

Count ProductPlan::working_bytes() const {
  Count reals = in_slabs() ? 0 : working_reals(build_program(per_frame));
  if (reduces() && !in_slabs()) reals = std::max(reals, working_reals(build_program(per_result)));
  for (const Round& round : rounds) reals = std::max(reals, working_reals(round.program));
  return reals * real_bytes(precision);
}

}  // namespace spectrad
