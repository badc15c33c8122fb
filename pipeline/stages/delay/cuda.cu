#include "pipeline/cuda/each_index.cuh"
#include "pipeline/cuda/load.cuh"
#include "pipeline/stages/delay/model.hpp"

namespace spectrad::stages {
namespace {

// An index takes a few samples of one channel, which lie `lanes` apart.
template <class Real>
struct ShiftChannels {
  static constexpr int at_once = 8;

  Count count;
  Count lanes;
  RoutineCall call;
  Delay delay;
  const double* rows;

  static void run(const RoutineCall& call) {
    const Count lanes = divide_up(call.output_elements, at_once);
    OnGpu::run(ShiftChannels{call.channels * lanes, lanes, call, call.arguments<Delay>(),
                             OnGpu::hand_over(DelayModel(call).for_first_frame(), call)},
               call);
  }

  __device__ void operator()(Count index) const {
    const Count channel = index / lanes;
    const Count first = index - channel * lanes;
    const Count length = call.output_elements;
    const double shift = rows[channel * (1 + delay.terms)];
    const Count start = isnan(shift) ? 0 : delay.limit - static_cast<Count>(shift);
    if (isnan(shift) && first == 0) count_fault(call.faults->unmodelled, length);
    Count indices[at_once];
#pragma unroll
    for (int step = 0; step < at_once; ++step)
      indices[step] = call.source.index(
          call.source.position(0, start + min(first + step * lanes, length - 1)), channel);
    Value<Real> values[at_once];
    read_calibrated(call.source, channel, indices, values);
#pragma unroll
    for (int step = 0; step < at_once && first + step * lanes < length; ++step) {
      const Value<Real> value =
          isnan(shift) ? Value<Real>{static_cast<Real>(shift), static_cast<Real>(shift)}
                       : values[step];
      const Count place = channel * length + first + step * lanes;
      if (call.source.format.complex) {
        reinterpret_cast<Value<Real>*>(call.output)[place] = value;
      } else {
        reinterpret_cast<Real*>(call.output)[place] = value.real;
      }
    }
  }
};

}  // namespace

void add_delay_cuda(RoutineKernels& kernels) {
  kernels["shift_channels"] = {by_precision<ShiftChannels<float>::run, ShiftChannels<double>::run>,
                               frames_of_one_shift};
  kernels["turn_bins"] = by_precision<TurnBins<float>::run<OnGpu>, TurnBins<double>::run<OnGpu>>;
}

}  // namespace spectrad::stages
