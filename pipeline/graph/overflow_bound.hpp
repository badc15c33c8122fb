// Decides whether a product's values can overflow at all. It runs once, when a worker loads the
// product. The executor does not look for overflows where there can be none, as behind integer
// samples at an ordinary scale.
#pragma once

#include "pipeline/graph/plan.hpp"

namespace spectrad {

// False only if no samples in the stream's format can make a value too large for single precision.
bool can_overflow(const RingPlan& stream, const ProductPlan& product);

}  // namespace spectrad
