// Sizes the streams' tasks for the devices at hand, and counts the memory that they will take.
#pragma once

#include "daemon/engine/devices.hpp"

namespace spectrad {

struct MemoryNeeds {
  Count ring = 0;     // With the derived rings.
  Count results = 0;  // Regions of all the workers, and running sums.
  Count device = 0;   // On each device, apart from the FFT library's own. Streams share it.
};

// It also sizes the derived rings. The input's ring has its size already.
void fit_tasks(StreamPlan& plan, const Hardware& hardware);
MemoryNeeds memory_needs(const StreamPlan& plan, const Hardware& hardware);

}  // namespace spectrad
