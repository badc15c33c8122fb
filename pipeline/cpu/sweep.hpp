// Sweeps on the CPU.
#pragma once

#include "pipeline/device/sweep_call.hpp"

namespace spectrad {

void sweep_on_cpu(const SweepCall& call);

// Some samples of one channel of frame 0, as complex values.
void unpack_on_cpu(Source source, Count channel, Range samples, Precision precision,
                   std::byte* values);

}  // namespace spectrad
