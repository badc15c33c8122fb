// Unpacking, window, FFT, power and sum on the CPU, a frame at a time while it is in the cache.
#pragma once

#include "pipeline/device/backend.hpp"

namespace spectrad {

// Null where the general sweeps are as good.
std::unique_ptr<Fused> fuse_on_cpu(const Fusion& fusion, Backend& backend, Scratch& scratch);

}  // namespace spectrad
