// Unpacks samples on the CPU, for the sweeps and the fused passes.
#pragma once

#include "pipeline/device/sweep_call.hpp"

namespace spectrad {

// Reads `samples.count` samples that lie `step` apart, from the index `samples.first` on. Each
// number becomes its level, or else its integer, and is neither centred nor scaled. `Real` is float
// or double.
template <class Real>
void unpack_codes(const Source& source, Range samples, Count step, Real* values);

}  // namespace spectrad
