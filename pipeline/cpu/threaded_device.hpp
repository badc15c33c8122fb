// Several devices as one, each on a thread of its own that takes the next task.
#pragma once

#include <memory>
#include <vector>

#include "pipeline/device/device.hpp"

namespace spectrad {

// Each of `devices` finishes a task within its `submit`.
std::unique_ptr<Device> run_on_threads(std::vector<std::unique_ptr<Device>> devices, Count slots);

}  // namespace spectrad
