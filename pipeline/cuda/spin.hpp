// A kernel that does nothing for a few seconds, to rehearse a hang.
#pragma once

#include <cuda_runtime_api.h>

namespace spectrad {

void launch_spin(cudaStream_t stream);

}  // namespace spectrad
