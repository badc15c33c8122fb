// The first visible GPU as a device.
#pragma once

#include <memory>
#include <optional>

#include "pipeline/device/device.hpp"
#include "pipeline/device/routine_call.hpp"

namespace spectrad {

std::unique_ptr<Device> open_cuda_device(const RoutineKernels& routines,
                                         const DeviceOptions& options);

}  // namespace spectrad
