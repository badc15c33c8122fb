// Decides where in a product's passes the executor looks for underflow, and below which size. It
// runs once, when a worker loads the product.
//
// An overflow stays infinite or NaN, so it can be counted in the result. An underflow leaves a 0
// that looks like silence, so it has to be found in the source of the pass that would cause it.
// Most passes cannot cause one, such as all those behind integer samples at an ordinary scale, and
// these are not checked.
#pragma once

#include <vector>

#include "pipeline/device/inspect_call.hpp"
#include "pipeline/graph/plan.hpp"

namespace spectrad {

struct UnderflowChecks {
  using OfProgram = std::vector<Underflow>;  // For the source of each pass.

  Underflow before_zoom;
  OfProgram per_frame;
  Underflow before_kurtosis;
  OfProgram per_result;
  std::vector<OfProgram> rounds;
  Underflow results;

  // True if the plain `power` that ends `per_frame` can underflow. Its source is not checked, since
  // a fused kernel never stores it. Instead it must not round to 0, so that the next check sees it.
  bool keeps_tiny_powers = false;
};

UnderflowChecks plan_underflow_checks(const RingPlan& stream, const ProductPlan& product);

}  // namespace spectrad
