// The rate of a plan's compute alone, on samples that are already on the GPU.
#pragma once

#include <span>

#include "pipeline/base/clock.hpp"
#include "pipeline/device/routine_call.hpp"
#include "pipeline/graph/plan.hpp"

namespace spectrad {

// `memory` has a ring's worth of samples, and then room for the first result. Returns points a
// second.
double measure_resident_rate(const RoutineKernels& routines, RingPlan plan,
                             std::span<std::byte> memory, Seconds duration);

}  // namespace spectrad
