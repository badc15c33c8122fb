// A GPU's kernels for the routines of graph/primitives.hpp.
#pragma once

#include "pipeline/device/routine_call.hpp"

namespace spectrad {

RoutineKernels cuda_primitives();

}  // namespace spectrad
