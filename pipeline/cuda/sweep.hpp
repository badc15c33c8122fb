// Sweeps on the GPU. Each call only queues its kernels.
#pragma once

#include <cuda_runtime_api.h>

#include "pipeline/device/fold_call.hpp"
#include "pipeline/device/inspect_call.hpp"

namespace spectrad {

void launch_sweep(const SweepCall& call, cudaStream_t stream);
// Leaves the mean of each frame and channel in `call.totals`.
void launch_means(const SweepCall& call, cudaStream_t stream);
void launch_fold(const FoldCall& call, cudaStream_t stream);
void launch_inspect(const InspectCall& call, cudaStream_t stream);
void launch_clear(double* sums, Count count, Folding folding, cudaStream_t stream);
void launch_count_non_finite(const Source& source, Count samples, Count channels,
                             std::uint64_t* count, cudaStream_t stream);

}  // namespace spectrad
