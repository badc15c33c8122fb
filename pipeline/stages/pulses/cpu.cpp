#include "pipeline/device/routine_call.hpp"
#include "pipeline/stages/pulses/search.hpp"

namespace spectrad::stages {
namespace {

template <class Real>
void search_windows(const RoutineCall& call) {
  const auto search = call.arguments<PulseSearch>();
  std::vector<float> totals(call.elements + 1);
  for (Count row = 0; row < call.frames * call.channels; ++row) {
    const Count frame = row / call.channels;
    const Count trial = row % search.trials;
    const auto cells = search.cells_of(call.table<std::uint32_t>(0)[trial],
                                       call.first_sample + frame * call.frame_samples);
    const Real* values =
        reinterpret_cast<const Real*>(call.source.data) +
        call.source.index(call.source.position(frame, cells.first), row % call.channels);
    ClippedNoise noise{values[0]};
    for (int round = 0; round < ClippedNoise::rounds; ++round) {
      double count = 0;
      double sum = 0;
      double squares = 0;
      for (Count cell = 0; cell < cells.count; ++cell) {
        const double deviation = values[cell * cells.thinning] - noise.mean;
        if (!noise.takes(deviation, round)) continue;
        ++count;
        sum += deviation;
        squares += deviation * deviation;
      }
      noise.update(count, sum, squares, round);
    }
    double total = 0;
    for (Count cell = 0; cell < cells.count; ++cell)
      totals[cell + 1] =
          static_cast<float>(total += (values[cell * cells.thinning] - noise.mean) * noise.scale());
    Real* output = reinterpret_cast<Real*>(call.output) +
                   row / search.trials * call.output_elements + trial * PulseSearch::slots;
    for (int slot = 0; slot < PulseSearch::slots; ++slot) {
      store_boxcar(best_boxcar(totals.data(), slot * cells.in_slot, (slot + 1) * cells.in_slot, 1,
                               cells.widest),
                   cells, search.trials, output + slot);
    }
  }
}

}  // namespace

void add_pulses_cpu(RoutineKernels& kernels) {
  kernels["pulses"] = by_precision<search_windows<float>, search_windows<double>>;
}

}  // namespace spectrad::stages
