// Transforms on the GPU, by cuFFT.
#pragma once

#include "pipeline/cuda/handles.hpp"
#include "pipeline/device/backend.hpp"

namespace spectrad {

// All transforms run on one stream, so they share one work area, which this grows as needed.
std::unique_ptr<Fft> plan_cufft(const Transform& transform, Precision precision, Count most_at_once,
                                const CudaStream& stream, Backend& backend, Scratch& work_area);

}  // namespace spectrad
