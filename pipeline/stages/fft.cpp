// `fft` and `ifft`: NumPy's transforms, along any axes.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/stages/common/axes_option.hpp"

namespace spectrad::stages {
namespace {

void need_even_axes(const Lowering& chain, const std::vector<int>& axes) {
  for (const int index : axes) {
    const Axis& axis = chain.signal().axes[index].axis;
    if (!axis.is_even())
      chain.refuse(fmt::format("evenly spaced axes, which {} is not", in_quotes(axis.name)));
  }
}

class Forward final : public Stage {
 public:
  explicit Forward(const StageOptions& options)
      : axes_(read_axes(options)), full_(options.flag("full")) {}

  void lower(Lowering& chain) const override {
    chain.along(axes_, [&](const std::vector<int>& axes) {
      need_even_axes(chain, axes);
      Signal& signal = chain.signal();
      const bool real = !signal.complex && !full_;
      for (const int index : axes)
        signal.axes[index].transform(real && index == axes.back(), signal.timing.sample_rate);
      chain.add(step::Transform{axes, real});
      signal.quantity = Quantity::amplitude;

      const AxisState& last = signal.axes[axes.back()];
      if (axes.size() > 1 || last.axis.unit != "Hz") return;
      const Spectrum& spectrum = *last.spectrum;
      signal.noise_bandwidth = std::abs(last.axis.step) *
                               static_cast<double>(spectrum.source.size) * spectrum.taper_energy /
                               (spectrum.taper_sum * spectrum.taper_sum);
    });
  }

  bool keeps_plain_noise(const Signal& input) const override { return !input.has_spectrum(); }

 private:
  AxisNames axes_;
  bool full_;
};

// For a half spectrum that is padded to `length`: each bin stands in for its mirror image too.
std::vector<double> mirror_weights(Count bins, Count length, double factor) {
  std::vector<double> weights(length);
  for (Count bin = 0; bin < std::min(bins, length / 2 + 1); ++bin)
    weights[bin] = (bin != 0 && 2 * bin != length ? 2 : 1) * factor;
  return weights;
}

class Inverse final : public Stage {
 public:
  explicit Inverse(const StageOptions& options) : axes_(read_axes(options)) {
    const Setting* real = options.find("real");
    if (real == nullptr) return;
    if (real->text.find_first_of("0123456789") != std::string::npos)
      length_ = as_integer(*real, 1, limits::whole_frame_samples);
    real_ = length_ || as_flag(*real);
  }

  void lower(Lowering& chain) const override {
    chain.along(axes_, [&](const std::vector<int>& axes) { invert(chain, axes); });
    chain.signal().quantity = Quantity::amplitude;
    chain.signal().noise_bandwidth.reset();
  }

 private:
  void invert(Lowering& chain, std::vector<int> chosen) const {
    need_even_axes(chain, chosen);
    std::vector<AxisState>& axes = chain.signal().axes;
    if (std::ranges::any_of(chosen, [&](int index) { return axes[index].is_shifted(); })) {
      chain.remarks().warnings.emplace_back(
          "ifft of a shifted spectrum moves the signal by half its band; put shift: {inverse: "
          "true} before it");
    }
    const auto last =
        std::find_if(chosen.rbegin(), chosen.rend(), [&](int index) { return axes[index].half(); });
    std::optional<int> real_axis;
    if (real_.value_or(last != chosen.rend())) {
      real_axis = last != chosen.rend() ? *last : chosen.back();
      std::erase(chosen, *real_axis);
    }
    double points = 1;
    for (const int index : chosen) {
      points *= static_cast<double>(axes[index].axis.size);
      axes[index].invert(axes[index].axis.size);
    }
    if (!chosen.empty()) chain.add(step::Transform{chosen, false, true});
    real_axis ? invert_to_real(chain, *real_axis, 1 / points) : chain.add(scale_by(1 / points));
  }

  // The real part of a complex inverse, with each bin standing in for its mirror image too. FFT
  // libraries' own real inverses disagree about a spectrum whose first or last bin is not real.
  void invert_to_real(Lowering& chain, int index, double factor) const {
    Signal& signal = chain.signal();
    AxisState& state = signal.axes[index];
    if (state.half() && state.spectrum->first_bin != 0 && !real_)
      chain.refuse("a half spectrum from bin 0; for a band of one, write ifft: {real: false}");
    if (std::ranges::any_of(
            signal.axes, [&](const AxisState& other) { return &other != &state && other.full; })) {
      chain.remarks().warnings.emplace_back(
          "a real inverse loses half of what another axis still holds as a spectrum; invert that "
          "axis first, or both at once");
    }
    const Count bins = state.axis.size;
    const Count length =
        length_.value_or(state.half() ? state.spectrum->source.size : 2 * (bins - 1));
    if (length < 1 || length > limits::whole_frame_samples ||
        Form{signal.shape()}.elements() / bins > limits::frame_samples / length) {
      chain.refuse(fmt::format("a real length other than {}", length));
    }
    chain.add(step::Slice{index, {0, length}});
    chain.add(
        weigh(index, share(mirror_weights(bins, length, factor / static_cast<double>(length)))));
    chain.add(step::Transform{{index}, false, true});
    chain.add(step::Apply{{.kind = Operation::Kind::real_part}});
    state.invert(length);
  }

  AxisNames axes_;
  std::optional<bool> real_;     // By default it is, after a half spectrum.
  std::optional<Count> length_;  // Of the real axis.
};

}  // namespace

void add_fft(StageKinds& kinds) {
  const Option axes = axes_option("The axes to transform; by default all of the frame's.");
  kinds.push_back(
      {"fft",
       "The Fourier transform, as numpy.fft.fftn, or rfftn for real values.",
       {axes,
        {"full", value_type::flag(), "false", "Keeps both halves of the spectrum of real values."}},
       maker_of<Forward>()});
  kinds.push_back(
      {"ifft",
       "The inverse transform, as numpy.fft.ifftn, or irfftn for half a spectrum.",
       {axes,
        {"real",
         value_type::any_of(
             {value_type::flag(), value_type::integer(1, limits::whole_frame_samples)},
             "true, false or a length"),
         "",
         "Whether the result is real, or its length if it is; by default as it was before fft."}},
       maker_of<Inverse>()});
}

}  // namespace spectrad::stages
