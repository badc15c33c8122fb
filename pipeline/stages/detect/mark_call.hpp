// The arguments with which either device marks some channels of some results.
#pragma once

#include "pipeline/device/routine_call.hpp"
#include "pipeline/stages/detect/detector.hpp"

namespace spectrad {

struct MarkCall {
  explicit MarkCall(const RoutineCall& call)
      : stretches(call.arguments<Marking>().stretches),
        levels(call.arguments<Marking>().levels_for(*call.routine, call.summed_frames)),
        results(call.frames),
        channels(call.channels),
        all_channels(call.output_channels),
        values(call.source.data),
        watched(call.table<std::uint32_t>(Marking::watched_table)),
        marks(call.output) {}

  Stretches stretches;
  Levels levels;
  Count results;
  Count channels;
  Count all_channels;  // Of each result, in `values` and in `marks`.
  const std::byte* values;
  const std::uint32_t* watched;
  std::byte* marks;
};

}  // namespace spectrad
