// Counts on the CPU the samples that are not finite, and the values that are out of range.
#pragma once

#include "pipeline/device/inspect_call.hpp"

namespace spectrad {

void inspect_on_cpu(const InspectCall& call);
std::uint64_t count_non_finite_on_cpu(const Source& source, Count samples, Count channels);

}  // namespace spectrad
