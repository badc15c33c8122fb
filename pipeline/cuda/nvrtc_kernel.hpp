// A user's kernel on the GPU, through NVRTC. Both functions throw Refusal if it does not compile.
#pragma once

#include "pipeline/cuda/handles.hpp"
#include "pipeline/device/backend.hpp"

namespace spectrad {

std::unique_ptr<Kernel> compile_for_gpu(const KernelSource& source, const CudaStream& stream);

// Opens no GPU.
void try_nvrtc(const KernelSource& source);

}  // namespace spectrad
