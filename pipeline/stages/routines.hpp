// The kernels of all routines: the device's primitives, and the stages' own. The build writes these
// functions from the list in CMakeLists.txt, and each worker program links the one for its kind of
// device.
#pragma once

#include "pipeline/device/routine_call.hpp"

namespace spectrad {

const RoutineKernels& cpu_routines();
const RoutineKernels& cuda_routines();

}  // namespace spectrad
