// `detect` on the CPU.
#pragma once

#include "pipeline/device/band_calls.hpp"

namespace spectrad {

void mark_on_cpu(const MarkCall& call);

}  // namespace spectrad
