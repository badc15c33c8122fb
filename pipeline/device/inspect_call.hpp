// The arguments of an inspection, which counts the values that are out of range in a batch. A
// kernel takes them by value.
#pragma once

#include "pipeline/device/sweep_call.hpp"
#include "pipeline/graph/underflow.hpp"

namespace spectrad {

struct InspectCall {
  Source source;
  Count frames = 0;
  Count channels = 0;
  Count elements = 0;  // In each row.
  Underflow underflow;
  bool counts_overflows = false;
  bool nans_are_missing = false;  // Only infinities are then counted as overflows.
  RangeFaults* faults = nullptr;  // The counts are added to these.
};

}  // namespace spectrad
