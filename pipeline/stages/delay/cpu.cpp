#include "pipeline/cpu/each_index.hpp"
#include "pipeline/cpu/sweep.hpp"
#include "pipeline/stages/delay/model.hpp"

namespace spectrad::stages {
namespace {

template <class Real>
void shift_channels(const RoutineCall& call) {
  const auto delay = call.arguments<Delay>();
  const std::vector<double> rows = DelayModel(call).for_first_frame();
  const Count reals = call.output_elements * (call.source.format.complex ? 2 : 1);
  for (Count channel = 0; channel < call.channels; ++channel) {
    Real* output = reinterpret_cast<Real*>(call.output) + channel * reals;
    if (const double shift = rows[channel * (1 + delay.terms)]; std::isnan(shift)) {
      std::fill_n(output, reals, static_cast<Real>(shift));
      count_fault(call.faults->unmodelled, call.output_elements);
    } else {
      read_on_cpu(call.source, 0, channel,
                  {delay.limit - static_cast<Count>(shift), call.output_elements}, false, output);
    }
  }
}

}  // namespace

void add_delay_cpu(RoutineKernels& kernels) {
  kernels["shift_channels"] = {by_precision<shift_channels<float>, shift_channels<double>>,
                               frames_of_one_shift};
  kernels["turn_bins"] = by_precision<TurnBins<float>::run<OnCpu>, TurnBins<double>::run<OnCpu>>;
}

}  // namespace spectrad::stages
