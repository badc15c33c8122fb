#include "pipeline/plan/plan.hpp"

#include <algorithm>

namespace spectrad {

std::vector<const Program*> ProductPlan::programs() const {
  std::vector<const Program*> all{&per_frame, &per_result};
  for (const Round& round : rounds) all.push_back(&round.program);
  return all;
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
