// The GPU's kernel for the routine `matrix_product` of pipeline/graph/primitives.hpp.
#pragma once

#include "pipeline/device/routine_call.hpp"

namespace spectrad {

void launch_matrix_product(const RoutineCall& call);

}  // namespace spectrad
