#include "pipeline/plan/plan.hpp"

#include <algorithm>

namespace spectrad {

Count ProductPlan::result_bytes() const {
  return (reduces() ? per_result : per_frame).back().sweep.reals() * real_bytes(precision);
}

Count ProductPlan::working_bytes() const {
  Count reals = 0;
  for (const Program* program : {&per_frame, &per_result}) {
    for (const Pass& pass : *program) {
      reals = std::max({reals, pass.sweep.reals(), pass.output_reals()});
    }
  }
  return reals * real_bytes(precision);
}

Count StreamPlan::longest_span() const {
  Count longest = 1;
  for (const ProductPlan& product : products) longest = std::max(longest, product.footprint.span);
  return longest;
}

Range StreamPlan::task_channels(Count task) const {
  const Count first = task * sizes.channels;
  return {first, std::min(sizes.channels, layout.channels - first)};
}

}  // namespace spectrad
