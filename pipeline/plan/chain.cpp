#include "pipeline/plan/chain.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pipeline/plan/program_builder.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

enum class Quantity { amplitude, magnitude, power, decibels };

// What the transform along an axis did, which `power` needs to scale it.
struct Spectrum {
  Count length = 0;
  bool half = false;
  Count first_bin = 0;
  double spacing = 1;
  double taper_sum = 0;
  double taper_energy = 0;
};

struct AxisState {
  Axis axis;
  double carrier = 0;         // The frequency that a transform's bin 0 will stand for,
  double direction = 1;       // and whether its bins will run upwards.
  std::vector<double> taper;  // The windows since the last transform; empty for none.
  std::optional<Spectrum> spectrum;
  bool full = false;  // Holds all of a two-sided spectrum, so it can be shifted.
};

std::vector<AxisState> sample_axes(const Signal& signal, const std::vector<Count>& frame) {
  // Without a rate, a frame of several axes is a picture and not a stretch of time.
  const bool timed = frame.size() == 1 || signal.rate_is_known();
  std::vector<AxisState> axes(frame.size());
  double step = 1 / signal.sample_rate;
  for (std::size_t index = frame.size(); index-- > 0;) {
    axes[index].axis = timed ? Axis{"time", "s", frame[index], 0, step}
                             : Axis{"position", "px", frame[index], 0, 1};
    step *= static_cast<double>(frame[index]);
  }
  axes.back().carrier = signal.center_frequency;
  axes.back().direction = signal.lower_sideband ? -1 : 1;
  return axes;
}

std::string reciprocal(const std::string& unit) {
  if (unit == "s") return "Hz";
  if (unit == "Hz") return "s";
  if (unit.starts_with("1/")) return unit.substr(2);
  return unit.empty() ? unit : "1/" + unit;
}

std::string bracketed(const std::string& unit) {
  return unit.find_first_of("/^* ") == std::string::npos ? unit : "(" + unit + ")";
}

void transform_axis(AxisState& state, bool half, double samples_per_step, double sample_rate) {
  Axis& axis = state.axis;
  const auto length = static_cast<double>(axis.size);
  Spectrum spectrum{axis.size, half, 0, std::abs(axis.step), length, length};
  if (!state.taper.empty()) {
    const auto& taper = state.taper;
    spectrum.taper_sum = static_cast<double>(std::accumulate(taper.begin(), taper.end(), 0.0L));
    spectrum.taper_energy =
        static_cast<double>(std::inner_product(taper.begin(), taper.end(), taper.begin(), 0.0L));
  }
  // From the rate itself where possible: the reciprocal of a reciprocal is off in the last digit.
  const double rate = axis.name == "time" ? sample_rate / samples_per_step : 1 / spectrum.spacing;
  const Count below_zero = half ? 0 : axis.size / 2;
  axis.name = axis.name == "frequency" ? "lag" : "frequency";
  axis.unit = reciprocal(axis.unit);
  axis.step = state.direction * rate / length;
  axis.start = state.carrier - axis.step * static_cast<double>(below_zero);
  axis.roll = (axis.size - below_zero) % axis.size;
  if (half) axis.size = axis.size / 2 + 1;
  state = {.axis = axis, .spectrum = spectrum, .full = !half};
}

Range resolve(const stage::Slice::Bounds& bounds, Count size) {
  const auto place = [size](Count index) {
    return std::clamp<Count>(index < 0 ? index + size : index, 0, size);
  };
  const Count start = place(bounds.start.value_or(0));
  return {start, place(bounds.stop.value_or(size)) - start};
}

// Follows the values of one frame from stage to stage.
class Planner {
 public:
  Planner(const Signal& signal, const Chain& chain)
      : signal_(signal),
        builder_(chain.frame, signal.layout.format.complex),
        axes_(sample_axes(signal, chain.frame)),
        unit_(signal.unit) {
    const Count span =
        std::accumulate(chain.frame.begin(), chain.frame.end(), Count{1}, std::multiplies{});
    product_.plan = {chain.name, {span, span - chain.overlap}, chain.precision};
  }

  void operator()(const stage::Window& window) {
    for (const int index : resolve_axes(window.axes)) {
      AxisState& state = axes_[index];
      std::vector<double> weights = make_window(window.shape, state.axis.size);
      state.taper.resize(weights.size(), 1);
      std::ranges::transform(state.taper, weights, state.taper.begin(), std::multiplies{});
      builder_.weigh(index, std::move(weights));
    }
  }

  void operator()(const stage::Detrend& /*unused*/) {
    builder_.detrend();
    signed_ = true;
  }

  void operator()(const stage::Fft& fft) {
    const std::vector<int> chosen = resolve_axes(fft.axes);
    const bool real = !builder_.complex() && !fft.full;
    for (const int index : chosen) {
      AxisState& state = axes_[index];
      transform_axis(state, real && index == chosen.back(),
                     std::round(state.axis.step * signal_.sample_rate), signal_.sample_rate);
    }
    builder_.transform(chosen, real);
    quantity_ = Quantity::amplitude;

    const AxisState& last = axes_[chosen.back()];
    if (chosen.size() == 1 && last.axis.unit == "Hz") {
      const Spectrum& spectrum = *last.spectrum;
      product_.description.noise_bandwidth =
          std::abs(last.axis.step) * static_cast<double>(spectrum.length) * spectrum.taper_energy /
          (spectrum.taper_sum * spectrum.taper_sum);
    }
  }

  void operator()(const stage::Magnitude& /*unused*/) {
    rectify(Operation::Kind::magnitude);
    if (quantity_ == Quantity::amplitude) quantity_ = Quantity::magnitude;
  }

  void operator()(const stage::Power& power) {
    if (quantity_ == Quantity::power || quantity_ == Quantity::decibels) {
      refuse("amplitudes, such as those from fft");
    }
    if (power.scaling != stage::Power::Scaling::none && !has_spectrum()) {
      refuse("a spectrum to scale: put fft before it, or write plain \"power\"");
    }
    rectify(Operation::Kind::power);
    quantity_ = Quantity::power;
    unit_ = bracketed(unit_) + "^2";
    if (power.scaling != stage::Power::Scaling::none) {
      scale_as_welch(power.scaling == stage::Power::Scaling::density);
    }
  }

  void operator()(const stage::Reduce& reduce) {
    ProductPlan& plan = product_.plan;
    if (plan.reduces()) throw Refusal("is a second reduction, and a chain can have only one");
    if (reduce.reduction != Reduction::average && builder_.complex()) {
      refuse("real values: put magnitude or power before it");
    }
    if (reduce.reduction == Reduction::average && quantity_ == Quantity::decibels) {
      product_.warnings.emplace_back(
          "averaging decibels reads noise 2.5 dB low; put db after average to average the power");
    }
    plan.reduction = reduce.reduction;
    plan.result_frames = std::visit(
        Overloaded{[](Count frames) { return frames; },
                   [this](std::chrono::duration<double> time) { return frames_in(time); }},
        reduce.length);
    ProgramBuilder next(builder_.shape(), builder_.complex());
    plan.per_frame = builder_.finish();
    builder_ = std::move(next);
  }

  void operator()(const stage::Shift& /*unused*/) {
    if (!has_spectrum()) refuse("a spectrum: put fft before it");
    for (std::size_t index = 0; index < axes_.size(); ++index) {
      AxisState& state = axes_[index];
      if (!state.full) continue;
      const Count distance = state.axis.size / 2;
      builder_.roll(static_cast<int>(index), distance);
      state.axis.roll = (state.axis.roll + distance) % state.axis.size;
      auto& taper = state.taper;
      if (!taper.empty()) std::rotate(taper.begin(), taper.end() - distance, taper.end());
    }
  }

  void operator()(const stage::Slice& slice) {
    if (slice.bounds.size() > axes_.size()) {
      refuse(fmt::format("{} axes for its ranges", slice.bounds.size()));
    }
    for (std::size_t index = 0; index < slice.bounds.size(); ++index) {
      const Range kept = resolve(slice.bounds[index], axes_[index].axis.size);
      if (kept.count <= 0) refuse(fmt::format("a range that keeps something of axis {}", index));
      if (kept.count == axes_[index].axis.size) continue;
      builder_.slice(static_cast<int>(index), kept);
      slice_axis(axes_[index], kept);
    }
  }

  void operator()(const stage::Decibels& decibels) {
    if (signed_ || (quantity_ != Quantity::power && quantity_ != Quantity::magnitude)) {
      refuse("powers or magnitudes: put power or magnitude before it");
    }
    const double factor = quantity_ == Quantity::power ? 10 : 20;
    builder_.apply({.kind = Operation::Kind::decibels,
                    .factor = factor,
                    .offset = -factor * std::log10(decibels.reference)});
    quantity_ = Quantity::decibels;
    unit_ = decibels.reference == 1 ? fmt::format("dB({})", unit_)
                                    : fmt::format("dB({} {})", decibels.reference, unit_);
  }

  PlannedProduct finish(const std::string& stream) {
    ProductPlan& plan = product_.plan;
    Description& description = product_.description;
    description.stream = stream;
    description.product = plan.name;
    description.precision = plan.precision;
    description.complex = builder_.complex();
    description.channels = signal_.layout.channels;
    description.channel_names = signal_.channel_names;
    for (const AxisState& state : axes_) description.axes.push_back(state.axis);
    description.unit = unit_;
    description.sample_rate = signal_.sample_rate;
    description.hop = plan.footprint.hop;
    if (plan.result_frames != all_frames) {
      description.samples_per_result = plan.result_frames * plan.footprint.hop;
    }
    (plan.reduces() ? plan.per_result : plan.per_frame) = builder_.finish();
    return std::move(product_);
  }

 private:
  [[noreturn]] void refuse(const std::string& needed) const {
    const char* values = builder_.complex() ? "complex values" : "real values";
    if (quantity_ == Quantity::power) values = signed_ ? "detrended powers" : "powers";
    if (quantity_ == Quantity::decibels) values = "decibels";
    throw Refusal(fmt::format("got {} of shape {}, and needs {}", values,
                              format_shape(builder_.shape()), needed));
  }

  bool has_spectrum() const {
    return std::ranges::any_of(axes_,
                               [](const AxisState& state) { return state.spectrum.has_value(); });
  }

  std::vector<int> resolve_axes(const stage::Axes& asked) const {
    const Count rank = std::ssize(axes_);
    std::vector<int> chosen(asked.empty() ? rank : 0);
    std::iota(chosen.begin(), chosen.end(), 0);
    for (const Count axis : asked) {
      if (axis < -rank || axis >= rank) refuse(fmt::format("an axis {}, counting from 0", axis));
      const auto index = static_cast<int>((axis + rank) % rank);
      if (std::ranges::count(chosen, index) > 0) {
        throw Refusal(fmt::format("names axis {} twice", index));
      }
      chosen.push_back(index);
    }
    return chosen;
  }

  // The phase is gone afterwards, so a later transform sees an envelope around 0 Hz.
  void rectify(Operation::Kind kind) {
    builder_.apply({.kind = kind});
    signed_ = false;
    for (AxisState& state : axes_) {
      state.carrier = 0;
      state.direction = 1;
    }
  }

  void scale_as_welch(bool density) {
    double factor = 1;
    for (const AxisState& state : axes_) {
      if (!state.spectrum) continue;
      const Spectrum& spectrum = *state.spectrum;
      factor *= density ? spectrum.spacing / spectrum.taper_energy
                        : 1 / (spectrum.taper_sum * spectrum.taper_sum);
      if (density) unit_ += "/" + bracketed(state.axis.unit.empty() ? "Hz" : state.axis.unit);
    }
    if (!std::isfinite(factor)) refuse("a window that is not zero throughout");
    for (std::size_t index = 0; index < axes_.size(); ++index) {
      const AxisState& state = axes_[index];
      if (!state.spectrum || !state.spectrum->half) continue;
      std::vector<double> weights(state.axis.size);
      for (Count place = 0; place < state.axis.size; ++place) {
        const Count bin = state.spectrum->first_bin + place;
        const bool mirrored = bin != 0 && 2 * bin != state.spectrum->length;
        weights[place] = mirrored ? 2 * factor : factor;
      }
      builder_.weigh(static_cast<int>(index), std::move(weights));
      factor = 1;
    }
    if (factor != 1) builder_.apply({.kind = Operation::Kind::scale, .factor = factor});
  }

  void slice_axis(AxisState& state, Range kept) {
    Axis& axis = state.axis;
    if (kept.first < axis.roll && axis.roll < kept.end()) {
      product_.warnings.emplace_back(
          "the slice runs from positive into negative frequencies, so its axis gives bin numbers; "
          "put shift before slice to keep frequencies");
      axis = {"bin", "", kept.count, static_cast<double>(kept.first), 1};
    } else {
      axis = {axis.name, axis.unit, kept.count, axis.value(kept.first), axis.step};
    }
    if (!state.taper.empty()) {
      state.taper = {state.taper.begin() + kept.first, state.taper.begin() + kept.end()};
    }
    if (state.spectrum) state.spectrum->first_bin += kept.first;
    state.full = false;
  }

  Count frames_in(std::chrono::duration<double> duration) {
    if (!signal_.rate_is_known()) {
      product_.warnings.emplace_back("a duration is counted at the default sample_rate of 1");
    }
    const double frames = std::round(duration.count() * signal_.sample_rate /
                                     static_cast<double>(product_.plan.footprint.hop));
    if (frames > static_cast<double>(limits::reduced_frames)) {
      throw Refusal(fmt::format("would take {:.3g} frames, and the limit is {}; \"all\" has none",
                                frames, limits::reduced_frames));
    }
    return std::max<Count>(1, static_cast<Count>(frames));
  }

  const Signal& signal_;
  ProgramBuilder builder_;
  std::vector<AxisState> axes_;
  Quantity quantity_ = Quantity::amplitude;
  bool signed_ = false;  // A mean was taken off since the values were last made positive.
  std::string unit_;
  PlannedProduct product_;
};

}  // namespace

StreamPlan plan_stream(const std::string& name, const Signal& signal) {
  StreamPlan plan{name, signal.layout, signal.sample_rate, signal.offset()};
  for (Count channel = 0; channel < signal.layout.channels; ++channel) {
    plan.gains.push_back(signal.gain(channel));
  }
  return plan;
}

PlannedProduct plan_product(const std::string& stream, const Signal& signal, const Chain& chain) {
  Planner planner(signal, chain);
  for (std::size_t index = 0; index < chain.stages.size(); ++index) {
    try {
      std::visit(planner, chain.stages[index]);
    } catch (const Refusal& refusal) {
      throw StageRefusal(index, refusal.what());
    }
  }
  return planner.finish(stream);
}

}  // namespace spectrad
