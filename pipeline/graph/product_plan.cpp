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
                    plan.integer_bytes, plan.weights, plan.rounds, plan.marks);
  };
  return work(*this) == work(other);
}

bool ProductPlan::has_user_kernel() const {
  const auto is_kernel = [](const Step& step) { return std::holds_alternative<UserKernel>(step); };
  return std::ranges::any_of(per_frame.steps, is_kernel) ||
         std::ranges::any_of(per_result.steps, is_kernel);
}

bool ProductPlan::folds_as_it_goes() const {
  if (reduction != Reduction::average || per_frame.steps.empty()) return false;
  if (const auto* routine = std::get_if<Routine>(&per_frame.steps.back())) return routine->folds;
  constexpr Count least_matrix = 8;
  const auto* pairs = std::get_if<step::Pairs>(&per_frame.steps.back());
  return pairs != nullptr && pairs->are_all && pairs->channels.inputs >= least_matrix && may_fuse &&
         (precision == Precision::single || pairs->of_bytes);
}

Count ProductPlan::efficient_frames() const {
  Count frames = 1;
  Form form = per_frame.input;
  for (const Step& step : per_frame.steps) {
    const auto* routine = std::get_if<Routine>(&step);
    if (routine == nullptr || routine->filter.step == 0) break;
    frames =
        std::max(frames, divide_up(2 * (routine->filter.length - routine->filter.step), form.hop));
    form = form_after(std::move(form), step);
  }
  return round_up(frames, footprint.group);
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
