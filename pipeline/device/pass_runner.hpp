// Runs passes on one batch of frames. It is made by the executor for some of a task's channels, and
// used on the thread that runs the task.
#pragma once

#include "pipeline/device/loader.hpp"
#include "pipeline/graph/task.hpp"

namespace spectrad {

// Frames that are to be read. Behind a reduction, each result counts as a frame.
struct Frames {
  Source source;
  Count count = 0;
  Count number = 0;        // Of the first, in its segment.
  SampleIndex sample = 0;  // The stream's index of the first one's first sample.
  Count hop = 0;           // The stream's samples from one to the next.
  Count summed_frames = 1;
  SampleClock clock;

  Frames part(Range frames) const {
    Frames some = *this;
    some.source.first += frames.first * source.frame_stride;
    some.count = frames.count;
    some.number += frames.first;
    some.sample += frames.first * hop;
    return some;
  }
};

// An array [frames, channels, elements] of values of that form.
Source dense_source(const std::byte* data, Precision precision, const Form& form, Count channels);

struct PassRunner {
  Backend& backend;
  const WorkBuffers& buffers;
  LoadedRing& ring;
  const PassGraph& graph;  // The version that is to be used.
  const Task& task;
  Precision precision;
  Range channels;  // Of the ring.
  bool nans_are_missing = false;
  Count group_frames = 1;

  // What its channels have become in values of that form.
  Range channels_in(const Form& form) const;

  // The last pass writes to `target`. Returns the frames as they then lie there.
  Frames run(const Passes& passes, Frames frames, const Target& target, RangeFaults* faults) const;

  // How many of the frames can go through those passes at once, as far as the first is concerned.
  Count frames_together(const Passes& passes, const Frames& frames) const;

  // For a slab of a survey: finds the mean of its own planes.
  void survey(const PlannedPass& pass, const Frames& frames, double* mean) const;

  // Runs the routine of `loaded`. `call` has the output and its sizes.
  void run_routine(const Routine& routine, LoadedPass& loaded, const Frames& frames,
                   const Form& source, RoutineCall call) const;

  // Counts the values that are out of range.
  void inspect(const Frames& frames, const Form& form, Underflow underflow, bool counts_overflows,
               RangeFaults* faults) const;

 private:
  RoutineCall with_frames(RoutineCall call, const Routine& routine, const Frames& frames,
                          const Form& source) const;
  Source written_by(const Pass& pass, const std::byte* data, Count frames) const;
  SweepCall sweep_call(const PlannedPass& pass, const Frames& frames, const Target& target) const;
  // Runs the pass's sweep, or the fused kernel that stands in for it.
  void run_sweep(const PlannedPass& pass, const Frames& frames, const Target& target,
                 RangeFaults* faults) const;
  KernelCall kernel_call(const Pass& pass, const Frames& frames) const;
};

}  // namespace spectrad
