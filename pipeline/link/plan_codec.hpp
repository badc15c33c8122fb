// Carries a plan, with its tables of weights, to a worker.
#pragma once

#include "pipeline/link/shared_memory.hpp"
#include "pipeline/plan/plan.hpp"

namespace spectrad {

SharedMemory encode_plan(const StreamPlan& plan);
StreamPlan decode_plan(const SharedMemory& memory);

}  // namespace spectrad
