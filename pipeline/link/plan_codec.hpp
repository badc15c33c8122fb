// Carries a plan, with its tables of weights, to a worker.
#pragma once

#include "pipeline/graph/plan.hpp"
#include "pipeline/link/shared_memory.hpp"

namespace spectrad {

SharedMemory encode_plan(const RingPlan& plan);
RingPlan decode_plan(const SharedMemory& memory);

}  // namespace spectrad
