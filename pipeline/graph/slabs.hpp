// Plans the rounds in which a frame goes through the devices in slabs.
#pragma once

#include "pipeline/graph/plan.hpp"

namespace spectrad {

// No slab takes more than `slab_bytes` at any point, unless a single plane does.
// Throws Refusal if there would be too many.
void cut_into_slabs(ProductPlan& product, const SampleLayout& layout, Count slab_bytes);

}  // namespace spectrad
