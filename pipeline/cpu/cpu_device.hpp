// The CPU as a device. It computes in place, from the ring into the result memory.
#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "pipeline/device/device.hpp"
#include "pipeline/device/routine_call.hpp"

namespace spectrad {

std::unique_ptr<Device> open_cpu_device(const RoutineKernels& routines,
                                        const DeviceOptions& options);

// Complex points a second through FFTW alone, with the data in the cache: this device's ceiling.
double measure_fftw_rate(Count size, std::chrono::duration<double> duration);

}  // namespace spectrad
