// Carries a plan, with its tables, to a worker.
#pragma once

#include "pipeline/graph/plan.hpp"
#include "pipeline/link/shared_memory.hpp"

namespace spectrad {

// A table that several steps use is carried once. So is one that is the same in `earlier`, a plan
// of the same structure that the worker already has, and that it has to decode with.
SharedMemory encode_plan(const RingPlan& plan, const RingPlan* earlier = nullptr);
RingPlan decode_plan(const SharedMemory& memory, const RingPlan* earlier = nullptr);

}  // namespace spectrad
