// Takes interleaved channels apart on the GPU. A kernel that read one channel among many would use
// a few bytes of each line of memory that it fetches, and would do so for every overlapping frame.
#pragma once

#include <cuda_runtime_api.h>

#include "pipeline/graph/sample_format.hpp"

namespace spectrad {

// Copies the first `samples` of those channels to `target`, one channel after the other, and
// returns their layout there. `layout` must be one that `is_taken_apart`.
SampleLayout launch_deinterleave(const std::byte* source, const SampleLayout& layout, Count samples,
                                 Range channels, std::byte* target, cudaStream_t stream);

}  // namespace spectrad
