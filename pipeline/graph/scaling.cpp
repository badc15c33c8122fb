#include "pipeline/graph/scaling.hpp"

#include <cmath>

#include "pipeline/graph/steps.hpp"

namespace spectrad {

std::optional<std::vector<step::Apply>> welch_scaling(const std::vector<AxisState>& axes,
                                                      bool density, double factor) {
  for (const AxisState& state : axes) {
    if (!state.spectrum) continue;
    const Spectrum& spectrum = *state.spectrum;
    factor *= density ? std::abs(spectrum.source.step) / spectrum.taper_energy
                      : 1 / (spectrum.taper_sum * spectrum.taper_sum);
  }
  if (!std::isfinite(factor)) return std::nullopt;
  std::vector<step::Apply> steps;
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const AxisState& state = axes[index];
    if (!state.half()) continue;
    std::vector<double> weights(state.axis.size);
    for (Count place = 0; place < state.axis.size; ++place) {
      const Count bin = state.spectrum->first_bin + place;
      const bool mirrored = bin != 0 && 2 * bin != state.spectrum->source.size;
      weights[place] = mirrored ? 2 * factor : factor;
    }
    steps.push_back(weigh(static_cast<int>(index), std::move(weights)));
    factor = 1;
  }
  if (factor != 1) steps.push_back({{.kind = Operation::Kind::scale, .factor = factor}});
  return steps;
}

}  // namespace spectrad
