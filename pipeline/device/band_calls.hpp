// The arguments of the primitives before and after a product's passes, which kernels take by value.
#pragma once

#include "pipeline/device/sweep_call.hpp"
#include "pipeline/graph/detector.hpp"
#include "pipeline/graph/zoom.hpp"

namespace spectrad {

// Makes so many consecutive values of each channel, from the source's frame 0 on.
struct ZoomCall {
  Zoom zoom;
  Precision precision = Precision::single;
  Source source;
  SampleIndex first_sample = 0;
  Count values = 0;
  Count channels = 0;
  const std::byte* filter = nullptr;
  std::byte* target = nullptr;   // [channels, values]
  std::byte* scratch = nullptr;  // As large as the backend asks for.
};

// Marks some of the channels of some results.
struct MarkCall {
  Stretches stretches;
  Levels levels;
  Precision precision = Precision::single;
  Count results = 0;
  Count channels = 0;
  Count all_channels = 0;  // Of each result, in `values` and in `marks`.
  const std::byte* values = nullptr;
  const std::uint32_t* watched = nullptr;
  std::byte* marks = nullptr;
};

}  // namespace spectrad
