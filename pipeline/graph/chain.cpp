#include "pipeline/graph/chain.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <utility>

#include "pipeline/base/text.hpp"
#include "pipeline/graph/axes.hpp"
#include "pipeline/graph/cross.hpp"
#include "pipeline/graph/number_range.hpp"
#include "pipeline/graph/program_builder.hpp"
#include "pipeline/graph/scaling.hpp"
#include "pipeline/graph/stage_order.hpp"
#include "pipeline/graph/steps.hpp"

namespace spectrad {
namespace {

enum class Quantity { amplitude, magnitude, power, decibels };

std::string bracketed(const std::string& unit) {
  return unit.find_first_of("/^* ") == std::string::npos ? unit : "(" + unit + ")";
}

// Follows the values of one frame from stage to stage.
class Planner {
 public:
  Planner(const InputSignal& signal, const Chain& chain)
      : signal_(signal),
        chain_(chain),
        form_{chain.frame, signal.layout.format.complex},
        recipe_{form_},
        axes_(sample_axes(signal, chain.frame)),
        unit_(signal.unit),
        largest_(form_.elements()) {
    product_.plan = {chain.name, {largest_, largest_ - chain.overlap, largest_}, chain.precision};
    product_.plan.may_fuse = chain.may_fuse;
    product_.description.channels = signal.layout.channels;
    product_.description.channel_names = signal.channel_names;
  }

  void operator()(const stage::Zoom& asked) {
    need_whole_frames();
    const Zoom& zoom =
        product_.plan.zoom.emplace(plan_zoom(signal_, asked.frequency, asked.decimate));
    if (!stays_within(signal_, asked.frequency, asked.decimate))
      product_.warnings.emplace_back(
          "zoom reaches past the edge of the stream's band, and shows images there");
    product_.plan.footprint.hop *= zoom.decimate;
    product_.plan.footprint.points *= 2 * zoom.decimate;
    cover(form_.elements());
    InputSignal band = signal_;
    band.sample_rate = signal_.sample_rate / static_cast<double>(zoom.decimate);
    band.center_frequency = asked.frequency;
    axes_ = sample_axes(band, form_.shape);
    axes_.front().axis.start = static_cast<double>(zoom.delay()) / signal_.sample_rate;
    one_sided_ = !form_.complex;
    form_.complex = recipe_.input.complex = true;
  }

  void operator()(const stage::Window& window) {
    for (const int index : resolve_axes(window.axes)) {
      AxisState& state = axes_[index];
      std::vector<double> weights = make_window(window.shape, state.axis.size);
      state.taper.resize(weights.size(), 1);
      std::ranges::transform(state.taper, weights, state.taper.begin(), std::multiplies{});
      add(weigh(index, std::move(weights)));
    }
  }

  void operator()(const stage::Polyphase& polyphase) {
    const Count size = form_.elements();
    if (form_.shape.size() > 1) refuse("a frame of one axis");
    if (size < 2 || size * polyphase.taps < 4 ||
        size > limits::whole_frame_samples / polyphase.taps) {
      refuse(fmt::format("a filter of 4 to {} samples, which is taps times the frame",
                         limits::whole_frame_samples));
    }
    cover(size * polyphase.taps);
    axes_.front().taper = make_prototype(polyphase.window, size, polyphase.taps);
    add(step::Polyphase{static_cast<int>(polyphase.taps), weigh(0, axes_.front().taper)});
    if (polyphase.baseband) after_fft_ = mix_down(size, product_.plan.zoom);
  }

  void operator()(const stage::Detrend& /*unused*/) {
    need_whole_frames();
    add(step::Detrend{});
    signed_ = true;
  }

  void operator()(const stage::Fft& fft) {
    const std::vector<int> chosen = resolve_axes(fft.axes);
    const bool real = !form_.complex && !fft.full;
    for (const int index : chosen) {
      axes_[index].transform(real && index == chosen.back(), signal_.sample_rate);
    }
    add(step::Transform{chosen, real});
    if (const auto step = std::exchange(after_fft_, std::nullopt)) add(*step);
    quantity_ = Quantity::amplitude;

    const AxisState& last = axes_[chosen.back()];
    if (chosen.size() == 1 && last.axis.unit == "Hz") {
      const Spectrum& spectrum = *last.spectrum;
      product_.description.noise_bandwidth =
          std::abs(last.axis.step) * static_cast<double>(spectrum.source.size) *
          spectrum.taper_energy / (spectrum.taper_sum * spectrum.taper_sum);
    }
  }

  void operator()(const stage::Ifft& ifft) {
    std::vector<int> chosen = resolve_axes(ifft.axes);
    if (std::ranges::any_of(chosen, [this](int index) { return axes_[index].is_shifted(); })) {
      product_.warnings.emplace_back(
          "ifft of a shifted spectrum moves the signal by half its band; put shift: {inverse: "
          "true} before it");
    }
    auto last = std::find_if(chosen.rbegin(), chosen.rend(),
                             [this](int index) { return axes_[index].half(); });
    std::optional<int> real_axis;
    if (ifft.real.value_or(last != chosen.rend())) {
      real_axis = last != chosen.rend() ? *last : chosen.back();
      std::erase(chosen, *real_axis);
    }
    double points = 1;
    for (const int index : chosen) {
      points *= static_cast<double>(form_.shape[index]);
      axes_[index].invert(form_.shape[index]);
    }
    if (!chosen.empty()) add(step::Transform{chosen, false, true});
    if (real_axis) {
      invert_to_real(*real_axis, ifft, 1 / points);
    } else {
      add(step::Apply{{.kind = Operation::Kind::scale, .factor = 1 / points}});
    }
    quantity_ = Quantity::amplitude;
    product_.description.noise_bandwidth.reset();
  }

  void operator()(const stage::Reshape& reshape) {
    need_whole_frames();
    const std::optional<std::vector<Count>> shape = resolve(reshape, form_.elements());
    if (!shape) {
      refuse(fmt::format("a shape of {} values in all, which {} is not", form_.elements(),
                         format_shape(reshape.shape)));
    }
    if (!reshape_axes(axes_, *shape)) scalable_ = false;
    add(step::Reshape{*shape});
  }

  void operator()(const stage::Table& table) {
    std::vector<Count> whole = form_.shape;
    whole.insert(whole.begin(), product_.description.channels);
    const std::optional<step::Apply> apply = broadcast(table, whole);
    if (!apply) {
      refuse(fmt::format("a table that broadcasts to {}, with the channels first; its table is {}",
                         format_shape(whole), format_shape(table.shape)));
    }
    const auto overflows = [](double value) {
      return std::abs(value) > std::numeric_limits<float>::max();
    };
    if (product_.plan.precision == Precision::single &&
        std::ranges::any_of(*table.values, overflows)) {
      refuse("precision: double for a table with values as large as its");
    }
    const bool was_complex = form_.complex;
    add(*apply);
    if (form_.complex && !was_complex) quantity_ = Quantity::amplitude;
  }

  void operator()(const stage::Kernel& kernel) {
    UserKernel code = kernel.code;
    using Output = stage::Kernel::Output;
    code.complex_output = kernel.output ? kernel.output == Output::complex : form_.complex;
    const bool stays_complex = form_.complex && !kernel.output;
    const bool loses_phase = (form_.complex && !code.complex_output) ||
                             kernel.output == Output::magnitude || kernel.output == Output::power;
    const step::Kernel step{std::make_shared<const UserKernel>(std::move(code))};
    loses_phase ? rectify(step) : add(step);
    if (kernel.output == Output::power && quantity_ != Quantity::power)
      unit_ = bracketed(unit_) + "^2";
    if (kernel.output == Output::power) quantity_ = Quantity::power;
    if (kernel.output == Output::magnitude) quantity_ = Quantity::magnitude;
    if (form_.complex && !stays_complex) quantity_ = Quantity::amplitude;
    unit_ = kernel.unit.value_or(unit_);
    signed_ = false;
  }

  void operator()(const stage::Magnitude& /*unused*/) {
    rectify(step::Apply{{.kind = Operation::Kind::magnitude}});
    if (quantity_ == Quantity::amplitude) quantity_ = Quantity::magnitude;
  }

  void operator()(const stage::Power& power) {
    square(step::Apply{{.kind = Operation::Kind::power}}, power.scaling);
  }

  void operator()(const stage::Cross& cross) {
    const std::vector<Pair> pairs = choose_pairs(cross, signal_.layout.channels);
    product_.description.channels = std::ssize(pairs);
    product_.description.channel_names = name_pairs(pairs, signal_);
    crossed_channels_ = std::max(signal_.layout.channels, std::ssize(pairs));
    need_whole_frames();
    square(step::Cross{pairs}, cross.scaling);
    signed_ = true;
  }

  void operator()(const stage::Detect& detect) {
    if (axes_.size() > 1 || axes_.front().axis.name != "frequency")
      refuse("a spectrum with one axis of frequencies");
    Detector::Scale scale = Detector::Scale::decibels;
    if (quantity_ != Quantity::decibels || signed_) {
      need_levels();
      scale = quantity_ == Quantity::power ? Detector::Scale::power : Detector::Scale::magnitude;
    }
    product_.plan.detector = std::make_shared<const Detector>(
        plan_detector(detect, {axes_.front(), scale, leaves_plain_noise(chain_.stages),
                               chain_.frame.front() - chain_.overlap, product_.plan.result_frames,
                               signal_.sample_rate, product_.plan.zoom.has_value()}));
    product_.description.has_events = true;
    const Count least = product_.plan.detector->least_samples;
    if (least > 0 && least <= product_.plan.footprint.span)
      product_.warnings.emplace_back(
          "min_duration is no longer than a frame's samples, so any strong pulse lasts that long");
  }

  void operator()(const stage::Reduce& reduce) {
    ProductPlan& plan = product_.plan;
    if (plan.reduces()) throw Refusal("is a second reduction, and a chain can have only one");
    need_whole_frames();
    const bool kurtosis = reduce.reduction == Reduction::kurtosis;
    if (kurtosis && quantity_ != Quantity::power) refuse("powers: put power before it");
    if (kurtosis) need_levels();
    if (reduce.reduction != Reduction::average && form_.complex) {
      refuse(quantity_ == Quantity::power ? "real values: put magnitude before it"
                                          : "real values: put magnitude or power before it");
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
    if (kurtosis) return estimate_kurtosis();
    // What gives the same after the reduction is done there, once for many frames.
    std::vector<Step>& steps = recipe_.steps;
    const auto later =
        std::find_if_not(steps.rbegin(), steps.rend(), commutes_with_reductions).base();
    Recipe per_result{form_, {later, steps.end()}};
    steps.erase(later, steps.end());
    plan.per_frame = build_program(std::exchange(recipe_, std::move(per_result)));
  }

  void operator()(const stage::Shift& shift) {
    if (shift.axes.empty() && !has_spectrum()) {
      refuse("a spectrum from fft, or else its axes named, as in shift: {axes: [0]}");
    }
    for (const int index : resolve_axes(shift.axes)) {
      AxisState& state = axes_[index];
      if (shift.axes.empty() && !state.full) continue;
      const Count distance = (state.axis.size + (shift.inverse ? 1 : 0)) / 2;
      add(step::Roll{index, distance});
      state.roll(distance);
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
      add(step::Slice{static_cast<int>(index), kept});
      if (axes_[index].slice(kept)) continue;
      product_.warnings.emplace_back(
          "the slice runs from positive into negative frequencies, so its axis gives bin numbers; "
          "put shift before slice to keep frequencies");
    }
  }

  void operator()(const stage::Decibels& decibels) {
    need_levels();
    const double factor = quantity_ == Quantity::power ? 10 : 20;
    add(step::Apply{{.kind = Operation::Kind::decibels,
                     .factor = factor,
                     .offset = -factor * std::log10(decibels.reference)}});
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
    description.complex = form_.complex;
    for (const AxisState& state : axes_) description.axes.push_back(state.axis);
    description.unit = unit_;
    description.sample_rate = signal_.sample_rate;
    description.hop = plan.footprint.hop;
    description.span = plan.footprint.span;
    if (plan.result_frames != all_frames) {
      description.samples_per_result = plan.result_frames * plan.footprint.hop;
    }
    (plan.reduces() ? plan.per_result : plan.per_frame) = build_program(recipe_);
    if (!needs_whole_frames_ && form_.shape.size() > 1) {
      plan.recipe = std::make_shared<const Recipe>(std::move(recipe_));
    }
    std::ranges::move(unfit_constants(signal_, chain_, plan),
                      std::back_inserter(product_.warnings));
    return std::move(product_);
  }

 private:
  void add(const Step& step) {
    recipe_.steps.push_back(step);
    form_.take(step);
    largest_ = std::max(largest_, form_.elements());
    if (needs_whole_frames_) need_whole_frames();
  }

  // The device leaves each estimate where its pair of sums was, as if it were a real part.
  void estimate_kurtosis() {
    if (product_.plan.result_frames < 2) refuse("at least 2 frames");
    form_.complex = true;
    product_.plan.per_frame = build_program(std::exchange(recipe_, {form_}));
    add(step::Apply{{.kind = Operation::Kind::real_part}});
    quantity_ = Quantity::magnitude;
    unit_ = "SK";
  }

  // Sets the span, for a frame that is made of so many values.
  void cover(Count values) {
    const std::optional<Zoom>& zoom = product_.plan.zoom;
    product_.plan.footprint.span = zoom ? zoom->samples_for(values) : values;
    if (product_.plan.footprint.span <= limits::whole_frame_samples) return;
    throw Refusal(
        fmt::format("would read {} samples for a frame, and the limit is {}; decimate less, or "
                    "give a smaller frame",
                    product_.plan.footprint.span, limits::whole_frame_samples));
  }

  void need_levels() const {
    if (quantity_ == Quantity::power && signed_)
      refuse("values from 0 up: put magnitude before it");
    if (signed_ || form_.complex ||
        (quantity_ != Quantity::power && quantity_ != Quantity::magnitude)) {
      refuse(
          "powers or magnitudes: put power or magnitude before it, or say which is a kernel's "
          "output");
    }
  }

  void need_whole_frames() {
    needs_whole_frames_ = true;
    if (largest_ > limits::crossed_values / crossed_channels_ && crossed_channels_ > 1) {
      throw Refusal(fmt::format(
          "has {} values in each of {} channels or pairs, and with cross the limit is {} in all",
          largest_, crossed_channels_, limits::crossed_values));
    }
    if (largest_ <= limits::whole_frame_samples) return;
    throw Refusal(fmt::format(
        "has frames of {} values, and those past {} are cut into slabs, which rules out detrend, "
        "reshape, zoom, cross and reductions",
        largest_, limits::whole_frame_samples));
  }

  // The real part of a complex inverse, with each bin standing in for its mirror image too. FFT
  // libraries' own real inverses disagree about a spectrum whose first or last bin is not real.
  void invert_to_real(int index, const stage::Ifft& ifft, double factor) {
    AxisState& state = axes_[index];
    if (state.half() && state.spectrum->first_bin != 0 && !ifft.real) {
      refuse("a half spectrum from bin 0; for a band of one, write ifft: {real: false}");
    }
    if (std::ranges::any_of(
            axes_, [&](const AxisState& other) { return &other != &state && other.full; })) {
      product_.warnings.emplace_back(
          "a real inverse loses half of what another axis still holds as a spectrum; invert that "
          "axis first, or both at once");
    }
    const Count bins = state.axis.size;
    const Count length =
        ifft.length.value_or(state.half() ? state.spectrum->source.size : 2 * (bins - 1));
    if (length < 1 || length > limits::whole_frame_samples ||
        form_.elements() / bins > limits::frame_samples / length) {
      refuse(fmt::format("a real length other than {}", length));
    }
    add(step::Slice{index, {0, length}});
    add(weigh(index, mirror_weights(bins, length, factor / static_cast<double>(length))));
    add(step::Transform{{index}, false, true});
    add(step::Apply{{.kind = Operation::Kind::real_part}});
    state.invert(length);
  }

  [[noreturn]] void refuse(const std::string& needed) const {
    const char* values = form_.complex ? "complex values" : "real values";
    if (quantity_ == Quantity::power) values = signed_ ? "detrended powers" : "powers";
    if (quantity_ == Quantity::power && signed_ && crossed_channels_ > 1) values = "cross-powers";
    if (quantity_ == Quantity::decibels) values = "decibels";
    throw Refusal(
        fmt::format("got {} of shape {}, and needs {}", values, format_shape(form_.shape), needed));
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
  void rectify(const Step& step) {
    add(step);
    signed_ = false;
    if (!has_spectrum()) one_sided_ = false;
    for (AxisState& state : axes_) {
      state.carrier = 0;
      state.direction = 1;
      state.from_carrier = false;
    }
  }

  void square(const Step& step, stage::Power::Scaling scaling) {
    const bool scales = scaling != stage::Power::Scaling::none;
    if (quantity_ == Quantity::power || quantity_ == Quantity::decibels) {
      refuse("amplitudes, such as those from fft");
    }
    if (scales && scalable_ && !has_spectrum()) {
      refuse("a spectrum to scale: put fft before it, or write plain \"power\"");
    }
    if (scales && !scalable_) {
      refuse(
          "the windows and transforms before reshape to scale by: put it before reshape, or write "
          "plain \"power\"");
    }
    rectify(step);
    quantity_ = Quantity::power;
    unit_ = bracketed(unit_) + "^2";
    if (scales) scale_as_welch(scaling == stage::Power::Scaling::density);
  }

  void scale_as_welch(bool density) {
    const auto steps = welch_scaling(axes_, density, one_sided_ ? 2 : 1);
    if (!steps) refuse("a window that is not zero throughout");
    for (const step::Apply& step : *steps) add(step);
    for (const AxisState& state : axes_) {
      if (density && state.spectrum)
        unit_ += "/" + bracketed(state.axis.unit.empty() ? "Hz" : state.axis.unit);
    }
  }

  Count frames_in(std::chrono::duration<double> duration) {
    if (!signal_.sample_rate.is_known()) {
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

  const InputSignal& signal_;
  const Chain& chain_;
  Form form_;
  Recipe recipe_;
  std::optional<Step> after_fft_;  // What a filter bank has left to do behind its transform.
  std::vector<AxisState> axes_;
  Quantity quantity_ = Quantity::amplitude;
  bool signed_ = false;     // They may have become negative since they were last made positive.
  bool scalable_ = true;    // No reshape has hidden a window or a transform.
  bool one_sided_ = false;  // A zoom has kept one side of a real signal, which stands for both.
  bool needs_whole_frames_ = false;
  std::string unit_;
  Count largest_;               // The most values that a frame has had.
  Count crossed_channels_ = 1;  // The channels or the pairs, whichever are more.
  PlannedProduct product_;
};

}  // namespace

RingPlan plan_stream(const std::string& name, const InputSignal& signal) {
  RingPlan plan{name, signal.layout, signal.sample_rate, signal.offset()};
  plan.levels = signal.levels;
  for (Count channel = 0; channel < signal.layout.channels; ++channel) {
    plan.gains.push_back(signal.gain(channel));
  }
  return plan;
}

PlannedProduct plan_product(const std::string& stream, const InputSignal& signal,
                            const Chain& chain) {
  Planner planner(signal, chain);
  for (std::size_t index = 0; index < chain.stages.size(); ++index) {
    if (const auto why = why_misplaced(chain.stages, index)) throw StageRefusal(index, *why);
    try {
      std::visit(planner, chain.stages[index]);
    } catch (const Refusal& refusal) {
      throw StageRefusal(index, refusal.what());
    }
  }
  return planner.finish(stream);
}

}  // namespace spectrad
