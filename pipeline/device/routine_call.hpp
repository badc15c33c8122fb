// The arguments with which a routine's kernel is run over a batch of frames. A CUDA kernel can take
// them by value. pipeline/graph/routine.hpp says what a routine is.
#pragma once

#include <map>
#include <string>

#include "pipeline/device/sweep_call.hpp"
#include "pipeline/graph/dating.hpp"
#include "pipeline/graph/weights.hpp"

struct CUstream_st;  // What a cudaStream_t points to.

namespace spectrad {

class Fft;  // In backend.hpp.

struct RoutineCall {
  Precision precision = Precision::single;
  Count frames = 0;

  Source source;
  Count channels = 0;  // Of the source. They are whole groups of the routine's ChannelMap.
  Count elements = 0;  // That one frame has in one channel of the source.

  // [frames, output_channels, output_elements] in the product's precision. For a filter it is
  // [output_channels, output_elements], where the elements are those of the whole batch.
  std::byte* output = nullptr;
  Count output_channels = 0;
  Count output_elements = 0;

  Count first_channel = 0;       // Which of all the signal's channels the source's first one is.
  SampleIndex first_sample = 0;  // The stream's index of the first sample of frame 0.
  Count frame_samples = 0;       // The stream's samples from one frame to the next.
  Count summed_frames = 1;       // Behind a reduction: the frames that each result is made of.
  Count group_frames = 1;        // The batch has whole groups of so many. See `Footprint::group`.
  Count sum_frames = 1;  // If the routine folds: so many frames go into each of the output's sums.
  SampleClock clock;
  RangeFaults* faults = nullptr;

  // In the device's memory, as the routine's tables say that they are stored.
  const std::byte* tables[Routine::most_tables] = {};  // NOLINT(modernize-avoid-c-arrays)
  std::byte* scratch = nullptr;
  std::byte* weights = nullptr;  // Of the source's values, for the routines of weights.hpp.

  // These are only for code on the host.
  const Routine* routine = nullptr;
  const std::vector<Missing>* missing = nullptr;  // Those of the task.
  Fft* forward = nullptr;                         // For `Routine::transforms`.
  Fft* inverse = nullptr;
  CUstream_st* stream = nullptr;  // On a GPU, where the kernels have to be queued.

  template <class Arguments>
  Arguments arguments() const {
    return unpack<Arguments>(routine->arguments);
  }

  // The source as an array [frames, channels, elements], unless the routine reads any source.
  // `Real` is float or double, and a complex value takes two.
  template <class Real>
  SPECTRAD_HOST_DEVICE const Real* input() const {
    return reinterpret_cast<const Real*>(source.data) +
           source.first * (source.format.complex ? 2 : 1);
  }

  template <class Number>
  SPECTRAD_HOST_DEVICE const Number* table(int index) const {
    return reinterpret_cast<const Number*>(tables[index]);
  }
};

// On the CPU it does the work. On a GPU it queues the work, and returns.
using RoutineFunction = void (*)(const RoutineCall& call);

struct RoutineKernel {
  using Counter = Count (*)(const RoutineCall& call);

  RoutineKernel(RoutineFunction its_run = nullptr, Counter counter = nullptr)
      : run(its_run), frames_together(counter) {}

  // So that a lambda can be assigned too.
  RoutineKernel& operator=(RoutineFunction its_run) { return *this = {its_run, nullptr}; }

  RoutineFunction run;
  // Only for a chain's first step, and usually null: how many of the call's first frames can be in
  // one batch. That call has no output.
  Counter frames_together;
};

using RoutineKernels = std::map<std::string, RoutineKernel, std::less<>>;  // By routine.

// A kernel made of one for each precision.
template <RoutineFunction single, RoutineFunction dual>
void by_precision(const RoutineCall& call) {
  call.precision == Precision::single ? single(call) : dual(call);
}

// A kernel made of an object that is built from the call, for `Device::run` (cpu/each_index.hpp).
template <class Device, template <class> class Kernel>
void on_each_index(const RoutineCall& call) {
  call.precision == Precision::single ? Device::run(Kernel<float>(call), call)
                                      : Device::run(Kernel<double>(call), call);
}

}  // namespace spectrad
