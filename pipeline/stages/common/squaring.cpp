#include "pipeline/stages/common/squaring.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace spectrad {
namespace {

bool awaits_scaling(const AxisState& state) {
  return state.spectrum && !state.spectrum->is_scaled;
}

// In half a spectrum, each bin stands for its mirror image too, unless it is its own.
std::vector<double> one_sided_weights(const AxisState& state, double factor) {
  std::vector<double> weights(state.axis.size);
  for (Count place = 0; place < state.axis.size; ++place) {
    const Count bin = state.spectrum->first_bin + place;
    const bool mirrored = bin != 0 && 2 * bin != state.spectrum->source.size;
    weights[place] = mirrored ? 2 * factor : factor;
  }
  return weights;
}

// Multiplies each channel by the weight of its place along one of the channel axes.
step::Apply weigh_channels(const Signal& signal, std::size_t axis,
                           const std::vector<double>& weights) {
  Count stride = 1;
  for (std::size_t later = axis + 1; later < signal.channel_axes.size(); ++later)
    stride *= signal.channel_axes[later].axis.size;
  std::vector<double> by_channel(signal.channels());
  for (Count channel = 0; channel < std::ssize(by_channel); ++channel)
    by_channel[channel] = weights[channel / stride % std::ssize(weights)];
  return {{.kind = Operation::Kind::multiply, .table = {.channel_stride = 1}},
          {share(std::move(by_channel))}};
}

}  // namespace

Option scaling_option() {
  return {"scaling", value_type::choice({"none", "spectrum", "density"}), "none",
          "Scales the powers as scipy.signal.welch does, for a carrier's level or for noise."};
}

Scaling read_scaling(const Options& options) {
  return static_cast<Scaling>(options.choice("scaling"));
}

void check_squaring(const Lowering& chain, Scaling scaling) {
  const Signal& signal = chain.signal();
  if (signal.quantity == Quantity::power || signal.quantity == Quantity::decibels)
    chain.refuse("amplitudes, such as those from fft");
  if (scaling == Scaling::none) return;
  if (!signal.hides_scaling.empty()) {
    chain.refuse(fmt::format(
        R"(the windows and transforms before {0} to scale by: put it before {0}, or write plain "power")",
        signal.hides_scaling));
  }
  if (!signal.has_spectrum())
    chain.refuse("a spectrum to scale: put fft before it, or write plain \"power\"");
}

void finish_squaring(Lowering& chain, Scaling scaling, const std::vector<AxisState>& channel_axes) {
  Signal& signal = chain.signal();
  signal.lose_phase();
  signal.lacks_scaling = scaling == Scaling::none && signal.has_spectrum();
  signal.quantity = Quantity::power;
  signal.unit = bracketed(signal.unit) + "^2";
  if (scaling == Scaling::none) return;

  double factor = signal.is_one_sided ? 2 : 1;
  for (const auto* axes : {&channel_axes, &std::as_const(signal.axes)}) {
    for (const AxisState& state : *axes) {
      if (!awaits_scaling(state)) continue;
      const Spectrum& spectrum = *state.spectrum;
      factor *= scaling == Scaling::density ? std::abs(spectrum.source.step) / spectrum.taper_energy
                                            : 1 / (spectrum.taper_sum * spectrum.taper_sum);
      if (scaling == Scaling::density)
        signal.unit += "/" + bracketed(state.axis.unit.empty() ? "Hz" : state.axis.unit);
    }
  }
  if (!std::isfinite(factor)) chain.refuse("a window that is not zero throughout");
  chain.check_constant(factor, "the factor of a window, or of the scaling of power or cross",
                       "another window or scaling");

  for (std::size_t index = 0; index < signal.channel_axes.size(); ++index) {
    const AxisState& state = signal.channel_axes[index];
    if (awaits_scaling(state) && state.half())
      chain.add(weigh_channels(signal, index, one_sided_weights(state, 1)));
  }
  for (int index = 0; index < std::ssize(signal.axes); ++index) {
    const AxisState& state = signal.axes[index];
    if (awaits_scaling(state) && state.half())
      chain.add(weigh(index, share(one_sided_weights(state, std::exchange(factor, 1)))));
  }
  if (factor != 1) chain.add(scale_by(factor));
}

}  // namespace spectrad
