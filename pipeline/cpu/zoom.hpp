// `zoom` on the CPU.
#pragma once

#include "pipeline/device/band_calls.hpp"

namespace spectrad {

Count zoom_scratch_on_cpu(const Zoom& zoom, Precision precision);
void zoom_on_cpu(const ZoomCall& call);

}  // namespace spectrad
