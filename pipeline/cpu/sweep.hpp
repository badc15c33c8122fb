// Sweeps on the CPU.
#pragma once

#include "pipeline/device/sweep_call.hpp"

namespace spectrad {

void sweep_on_cpu(const SweepCall& call);
std::uint64_t count_non_finite_on_cpu(const Source& source, Count samples, Count channels);

}  // namespace spectrad
