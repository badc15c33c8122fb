// Sweeps on the CPU.
#pragma once

#include "pipeline/device/fold_call.hpp"
#include "pipeline/device/sweep_call.hpp"

namespace spectrad {

void sweep_on_cpu(const SweepCall& call);

void find_means_on_cpu(const SweepCall& call);

void fold_on_cpu(const FoldCall& call);

// For routines that read any source: some elements of one frame and channel, centred and scaled.
// With `as_complex`, real values are given an imaginary part of 0. `Real` is float or double.
template <class Real>
void read_on_cpu(const Source& source, Count frame, Count channel, Range elements, bool as_complex,
                 Real* values);

}  // namespace spectrad
