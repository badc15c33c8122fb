// `detect`: finds signals above the noise in a spectrum, and tells of them as events. Devices mark
// the bins that pass a threshold, and the daemon joins those marks (event_joiner.hpp).
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/graph/stage.hpp"
#include "pipeline/stages/common/pair_lists.hpp"
#include "pipeline/stages/detect/detector.hpp"
#include "pipeline/stages/detect/limit_watcher.hpp"
#include "pipeline/stages/detect/mask.hpp"

namespace spectrad::stages {
namespace {

constexpr std::size_t most_watched_bands = 256;
constexpr Count least_cells = 16;
constexpr Count least_default_width = 64;
constexpr const char* bands_expected = "pairs of frequencies, such as [[144MHz, 146MHz]]";

double as_false_alarm(const Setting& setting) {
  if (lower_case(setting.text).ends_with("db"))
    setting.refuse("a level is the option \"above\": write detect: {above: 10 dB}");
  const double rate = as_number(setting);
  if (rate < 1e-15 || rate > 0.01)
    setting.expected("from 1e-15 to 0.01 false events for each bin of each result");
  return rate;
}

double as_level_over_noise(const Setting& setting) {
  const double level = as_decibels(setting);
  if (level <= 0 || level > 300) {
    setting.expected(
        "up to 300 dB over the noise, such as 10 dB (for a fixed threshold, give \"noise\" too)");
  }
  return level;
}

double as_hysteresis(const Setting& setting) {
  const double level = as_decibels(setting);
  if (level < 0 || level > 100) setting.expected("from 0 to 100 dB");
  return level;
}

double as_width(const Setting& setting) {
  // A bare number could as well be meant as bins.
  if (!lower_case(setting.text).ends_with("hz") || as_frequency(setting) <= 0)
    setting.expected("a width with its unit, such as 200kHz");
  return as_frequency(setting);
}

struct DetectOptions {
  explicit DetectOptions(const Options& options)
      : false_alarm(options.read("false_alarm", as_false_alarm)),
        above(options.read("above", as_level_over_noise)),
        noise(options.read("noise", as_number)),
        reference(options.read("reference", as_width)) {
    if (noise && reference)
      options.require("reference")
          .refuse("reference is for finding the noise, which is given here");
    min_duration = options.read("min_duration", as_duration).value_or(min_duration);
    const Setting* list = options.find("bands");
    if (list == nullptr) return;
    if (list->children.size() > most_watched_bands)
      list->refuse(fmt::format("there can be at most {} bands", most_watched_bands));
    for (const Setting& band : pairs_in(*list, bands_expected)) {
      const auto [low, high] =
          bands.emplace_back(as_frequency(band.children[0]), as_frequency(band.children[1]));
      if (low >= high) band.refuse("a band is its lowest frequency and then its highest");
    }
  }

  Count least_samples(const Timing& timing) const {
    return std::llround(std::min(min_duration.count() * timing.sample_rate, 0x1p62));
  }

  std::optional<double> false_alarm;
  std::optional<double> above;      // In dB over the noise.
  std::optional<double> noise;      // In the unit of the results.
  std::optional<double> reference;  // In Hz.
  std::vector<std::pair<double, double>> bands;
  std::chrono::duration<double> min_duration{};
};

// The places whose values on the axis lie from `low` to `high`.
Range places_within(const Axis& axis, double low, double high) {
  const auto place = [&axis](double value) {
    return std::clamp((value - axis.start) / axis.step, -1.0, static_cast<double>(axis.size));
  };
  const auto [one, other] = std::minmax({place(low), place(high)});
  const Count first = std::max<Count>(0, std::llround(std::ceil(one - 1e-6)));
  const Count end = std::min<Count>(axis.size, std::llround(std::floor(other + 1e-6)) + 1);
  return {first, std::max<Count>(0, end - first)};
}

// Not on the slopes of a filter, nor where a real signal's bins meet their mirror images.
Range usable_places(const Signal& signal, const NoiseModel& model) {
  const AxisState& state = signal.axes.front();
  if (!state.spectrum) return {0, state.axis.size};
  const Spectrum& spectrum = *state.spectrum;
  if (signal.flat_share && !spectrum.half) {
    const double reach = *signal.flat_share / 2 / spectrum.source.step;
    return places_within(state.axis, spectrum.carrier - reach, spectrum.carrier + reach);
  }
  if (!spectrum.half) return {0, state.axis.size};
  const Count tied = std::ranges::count_if(model.across_bins, [](double tie) { return tie > 0.1; });
  const Count first = std::max<Count>(0, tied / 2 + 1 - spectrum.first_bin);
  const Count end =
      std::min(state.axis.size, (spectrum.source.size - tied + 1) / 2 - spectrum.first_bin);
  return {first, std::max<Count>(0, end - first)};
}

Stretches cut_stretches(const DetectOptions& detect, const Axis& axis, Range places) {
  Stretches stretches{.bins = axis.size, .roll = axis.roll, .usable = places};
  const Count usable = places.count;
  Count width = std::min(usable, std::max(least_default_width, usable / 2));
  if (detect.reference) {
    width = std::llround(
        std::min(*detect.reference / std::abs(axis.step), static_cast<double>(usable)));
  }
  stretches.length = round_up(std::max<Count>(1, width / 4), Stretches::word_bits);
  if (detect.noise) return stretches;
  if (width < least_cells) {
    throw Refusal(fmt::format(
        "would find the noise from {}, and needs {}: give a larger {}, or the level as \"noise\"",
        plural(width, "bin"), least_cells, width < usable ? "reference" : "frame"));
  }
  const Count stride = divide_up(width, Stretches::most_cells);
  stretches.reference = {(width / stride - 1) | 1, stride};
  return stretches;
}

std::vector<std::uint32_t> watch(const DetectOptions& detect, const Axis& axis, Range usable) {
  std::vector<std::uint32_t> bits(divide_up(axis.size, Stretches::word_bits));
  const auto add = [&](Count first, Count end) {
    for (Count place = first; place < end; ++place)
      bits[place / Stretches::word_bits] |= 1U << place % Stretches::word_bits;
    return first < end;
  };
  const auto at = [&axis](Count place) {
    return format_si(axis.start + axis.step * static_cast<double>(place), "Hz", 9);
  };
  if (detect.bands.empty()) add(usable.first, usable.end());
  for (const auto& [low, high] : detect.bands) {
    const Range band = places_within(axis, low, high);
    if (add(std::max(band.first, usable.first), std::min(band.end(), usable.end()))) continue;
    throw Refusal(fmt::format("has no bin in its band of {} to {}; it can watch {} to {}",
                              format_si(low, "Hz", 9), format_si(high, "Hz", 9), at(usable.first),
                              at(usable.end() - 1)));
  }
  return bits;
}

// What `check` says of the threshold.
std::string describe_threshold(const Detector& detector, const Signal& signal) {
  const std::optional<Count> step = signal.timing.step();
  if (!step) return "set by the length of each segment";
  const Thresholds& thresholds = detector.thresholds;
  std::string text = fmt::format("{:.2f} dB over the noise",
                                 10 * std::log10(thresholds.ratio_of(detector.usual_levels)));
  if (thresholds.false_alarm == 0 || !signal.timing.sample_rate.is_known()) return text;
  Count bins = 0;
  for (const std::uint32_t word : detector.watched) bins += std::popcount(word) * signal.channels();
  const std::chrono::duration<double> interval(static_cast<double>(*step) / detector.sample_rate /
                                               static_cast<double>(bins) / thresholds.false_alarm);
  return fmt::format("{}; a false event {} every {}", text,
                     thresholds.above > 1 || detector.least_samples > 0 ? "at most" : "about",
                     format_duration(interval));
}

class Detect final : public Stage {
 public:
  explicit Detect(const StageOptions& options)
      : options_(options), hysteresis_(options.read("hysteresis", as_hysteresis)) {
    if (const Setting* mask = options.find("mask")) {
      mask_.emplace(options);
      for (const char* key : {"false_alarm", "above", "reference", "noise"}) {
        if (options.find(key) != nullptr)
          mask->refuse(fmt::format("a mask is the threshold, so leave out {}", key));
      }
    }
    const auto* written = static_cast<const Detect*>(options.written);
    if (written != nullptr && written->mask_.has_value() != mask_.has_value())
      throw Refusal("a mask can be changed, but only a reload adds or removes one");
  }

  void lower(Lowering& chain) const override {
    if (!chain.next_stage().empty()) throw Refusal("has to come last");
    const Signal& signal = chain.signal();
    const bool has_bands = signal.axes.size() == 1 && !signal.axes.front().axis.edges.empty();
    if (!has_bands && (signal.axes.size() != 1 || signal.axes.front().axis.name != "frequency" ||
                       !signal.axes.front().axis.is_even())) {
      chain.refuse("a spectrum with one axis of frequencies");
    }
    need_levels_or_decibels(chain);
    if (mask_) return watch_limits(chain, *mask_);
    if (has_bands) return watch_limits(chain, fixed_threshold(chain));
    if (hysteresis_) chain.refuse("a mask for its hysteresis");
    const auto detector = std::make_shared<Detector>(plan_detector(signal));
    detector->precision = chain.precision();
    if (detector->least_samples > 0 && detector->least_samples <= signal.timing.span) {
      chain.remarks().warnings.emplace_back(
          "min_duration is no longer than a frame's samples, so any strong pulse lasts that long");
    }
    chain.remarks().facts.emplace_back("threshold", describe_threshold(*detector, signal));
    using Storage = DeviceTable::Storage;
    const std::vector<std::uint32_t>& watched = detector->watched;
    chain.find_events({.name = "detect",
                       .arguments = pack<Marking>(*detector),
                       .tables = {{share({watched.begin(), watched.end()}), Storage::uint32},
                                  {share(detector->model.along_time), Storage::host},
                                  {share(detector->model.across_bins), Storage::host}}},
                      detector->stretches.mark_bytes(), detector);
  }

  bool keeps_plain_noise(const Signal& /*input*/) const override { return true; }

 private:
  static double decibels_in_a_decade(const Signal& signal) {
    return signal.quantity == Quantity::decibels ? 0 : signal.quantity == Quantity::power ? 10 : 20;
  }

  // A few bands are too few to find the noise from.
  Mask fixed_threshold(const Lowering& chain) const {
    if (!options_.noise || !options_.above || options_.false_alarm)
      chain.refuse("a mask for the levels of bands, as in detect: {mask: -60}");
    const double decibels = decibels_in_a_decade(chain.signal());
    return Mask(decibels == 0 ? *options_.noise + *options_.above
                              : *options_.noise * std::pow(10, *options_.above / decibels));
  }

  void watch_limits(Lowering& chain, const Mask& mask) const {
    const Signal& signal = chain.signal();
    const Timing& timing = signal.timing;
    const auto rule = std::make_shared<LimitRule>();
    rule->axis = signal.axes.front().axis;
    rule->channel_frequencies = signal.channel_frequencies();
    std::vector<double> limits = mask.limits_for(signal);
    if (const auto range = mask.range())
      warn_of_slopes(chain, range->first, range->second, "the mask");
    for (Count index = 0; !options_.bands.empty() && index < std::ssize(limits); ++index) {
      const double frequency = rule->axis.value(index % rule->axis.size);
      if (std::ranges::none_of(options_.bands, [&](const auto& band) {
            return band.first <= frequency && frequency <= band.second;
          }))
        limits[index] = std::numeric_limits<double>::infinity();
    }
    if (std::isinf(std::ranges::min(limits))) throw Refusal("has no bin to watch within its bands");
    rule->levels = share(std::move(limits));
    rule->precision = chain.precision();
    rule->decibels = decibels_in_a_decade(signal);
    rule->hysteresis = hysteresis_.value_or(0);
    rule->sample_rate = timing.sample_rate;
    rule->least_samples = options_.least_samples(timing);
    rule->delay = (timing.span - timing.hop) / 2;
    // It is never run. It only shows when two plans differ.
    chain.find_events(
        {.arguments = pack(std::array{rule->hysteresis, static_cast<double>(rule->least_samples)}),
         .tables = {{rule->levels, DeviceTable::Storage::host}}},
        0, rule);
  }

  Detector plan_detector(const Signal& signal) const {
    const Timing& timing = signal.timing;
    Detector detector;
    detector.axis = signal.axes.front().axis;
    detector.channel_frequencies = signal.channel_frequencies();
    detector.sample_rate = timing.sample_rate;
    detector.delay = (timing.span - timing.hop) / 2;
    detector.least_samples = options_.least_samples(timing);
    const NoiseModel& model = detector.model = model_of(signal);
    detector.lag_frames = model.lag_frames;
    const Range usable = usable_places(signal, model);
    if (usable.count == 0) throw Refusal("has no bin to watch, away from the edges of the band");
    detector.stretches = cut_stretches(options_, detector.axis, usable);
    detector.watched = watch(options_, detector.axis, usable);
    const Thresholds& thresholds = detector.thresholds =
        plan_thresholds(signal, detector.stretches.reference);
    if (thresholds.false_alarm > 0 && model.along_time.empty()) {
      throw Refusal(
          "knows how often noise passes a threshold only after a window or polyphase, fft, power "
          "and perhaps average; for this chain, give \"above\" in dB and no false_alarm");
    }
    if (options_.noise && thresholds.scale != Thresholds::Scale::decibels && *options_.noise <= 0)
      throw Refusal("needs its noise in the unit of the results; for decibels, put db before it");
    if (timing.frames == all_frames) return detector;
    detector.usual_frames = timing.frames;
    detector.usual_levels = levels_.get({thresholds, model, timing.frames}, [&] {
      return thresholds.levels_for(model, timing.frames);
    });
    return detector;
  }

  NoiseModel model_of(const Signal& signal) const {
    const std::optional<Spectrum>& spectrum = signal.axes.front().spectrum;
    if (!signal.plain_noise || !spectrum) return {};
    const auto [hop, frames] = *signal.plain_noise;
    const Count size = spectrum->source.size;
    const Values& taper = spectrum->taper;
    return model_.get({{taper}, size, hop, frames}, [&, hop = hop, frames = frames] {
      return model_noise(taper ? std::span(*taper) : std::span<const double>(), size, hop, frames);
    });
  }

  Thresholds plan_thresholds(const Signal& signal, Cells reference) const {
    using Scale = Thresholds::Scale;
    const Timing& timing = signal.timing;
    const Count slack = timing.aligned_seconds ? 1 : 0;
    return {.scale = signal.quantity == Quantity::decibels ? Scale::decibels
                     : signal.quantity == Quantity::power  ? Scale::power
                                                           : Scale::magnitude,
            .false_alarm =
                options_.false_alarm.value_or(options_.above ? 0 : Thresholds::default_false_alarm),
            .above = std::pow(10, options_.above.value_or(0) / 10),
            .has_known_noise = options_.noise ? 1 : 0,
            .known_noise = options_.noise.value_or(0),
            .reference = reference,
            .least_full_frames = timing.frames == all_frames ? 0 : timing.frames - slack,
            .frames_per_frame =
                signal.plain_noise && timing.frames == 1 ? signal.plain_noise->frames : 1};
  }

  DetectOptions options_;
  std::optional<double> hysteresis_;  // In dB.
  std::optional<Mask> mask_;
  Memo<std::tuple<DeviceTable, Count, Count, Count>, NoiseModel> model_;
  Memo<std::tuple<Thresholds, NoiseModel, Count>, Levels> levels_;
};

}  // namespace

void add_detect(StageKinds& kinds) {
  using namespace value_type;
  kinds.push_back(
      {"detect",
       "Finds signals above the noise or a mask, and tells of them as events. It comes last.",
       {{.name = "false_alarm",
         .type = number(),
         .help = "False events for each bin of each result; 1e-9 unless above is given.",
         .is_live = true},
        {.name = "above",
         .type = number(),
         .help = "The least level of a signal, in dB over the noise.",
         .is_live = true},
        {"bands", pair_list_type(bands_expected), "", "The ranges to watch; by default all."},
        {"min_duration", duration(), "", "Shorter signals make no event."},
        {"reference", frequency(), "", "The width of the band that the noise is estimated from."},
        {.name = "noise",
         .type = number(),
         .help = "The level of the noise in the unit of the results, if it is known.",
         .is_live = true},
        {.name = "mask",
         .type = Mask::type(),
         .help = "Fixed limits in the unit of the results, in place of a threshold over the noise.",
         .is_live = true},
        {.name = "hysteresis",
         .type = number(),
         .help = "An event ends only so many dB below its mask.",
         .is_live = true}},
       maker_of<Detect>()});
}

}  // namespace spectrad::stages
