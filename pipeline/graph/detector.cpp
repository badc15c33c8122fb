#include "pipeline/graph/detector.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "pipeline/base/text.hpp"
#include "pipeline/graph/axes.hpp"
#include "pipeline/graph/zoom.hpp"

namespace spectrad {
namespace {

constexpr double default_false_alarm = 1e-9;
constexpr Count least_cells = 16;
constexpr Count least_default_width = 64;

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

// Not on the slopes of a zoom's filter, nor where a real signal's bins meet their mirror images.
Range usable_places(const Detectable& made, const NoiseModel& model) {
  const AxisState& state = made.state;
  if (!state.spectrum) return {0, state.axis.size};
  const Spectrum& spectrum = *state.spectrum;
  if (made.is_zoomed && !spectrum.half) {
    const double reach = Zoom::flat_share / 2 / spectrum.source.step;
    return places_within(state.axis, spectrum.carrier - reach, spectrum.carrier + reach);
  }
  if (!spectrum.half) return {0, state.axis.size};
  const Count tied = std::ranges::count_if(model.across_bins, [](double tie) { return tie > 0.1; });
  const Count first = std::max<Count>(0, tied / 2 + 1 - spectrum.first_bin);
  const Count end =
      std::min(state.axis.size, (spectrum.source.size - tied + 1) / 2 - spectrum.first_bin);
  return {first, std::max<Count>(0, end - first)};
}

Stretches cut_stretches(const stage::Detect& detect, const Axis& axis, Range places) {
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

std::vector<std::uint32_t> watch(const stage::Detect& detect, const Axis& axis, Range usable) {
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

// Multiplies the power of a level that is in that scale.
FromMedian times_power(Detector::Scale scale, double ratio) {
  if (scale == Detector::Scale::decibels) return {1, 10 * std::log10(ratio)};
  return {scale == Detector::Scale::magnitude ? std::sqrt(ratio) : ratio};
}

}  // namespace

Detector plan_detector(const stage::Detect& detect, const Detectable& spectrum) {
  const AxisState& state = spectrum.state;
  const NoiseModel model = spectrum.has_plain_noise && state.spectrum
                               ? model_noise(state.spectrum->taper, state.spectrum->source.size,
                                             spectrum.hop, spectrum.result_frames)
                               : NoiseModel{};
  const Range usable = usable_places(spectrum, model);
  if (usable.count == 0) throw Refusal("has no bin to watch, away from the edges of the band");
  Detector detector{.stretches = cut_stretches(detect, state.axis, usable),
                    .watched = watch(detect, state.axis, usable),
                    .scale = spectrum.scale,
                    .false_alarm = detect.above ? detect.false_alarm
                                                : detect.false_alarm.value_or(default_false_alarm),
                    .above = std::pow(10, detect.above.value_or(0) / 10),
                    .known_noise = detect.noise,
                    .model = model,
                    .axis = state.axis};
  detector.least_samples =
      std::llround(std::min(detect.min_duration.count() * spectrum.sample_rate, 0x1p62));
  if (detector.false_alarm && model.along_time.empty()) {
    throw Refusal(
        "knows how often noise passes a threshold only after a window or polyphase, fft, power and "
        "perhaps average; for this chain, give \"above\" in dB and no false_alarm");
  }
  if (detect.noise && spectrum.scale != Detector::Scale::decibels && *detect.noise <= 0)
    throw Refusal("needs its noise in the unit of the results; for decibels, put db before it");
  return detector;
}

Levels Detector::levels_for(Count frames, bool is_short) const {
  if (is_short && model.along_time.empty())
    return {{}, {0, std::numeric_limits<double>::infinity()}};
  const auto times = [this](double ratio) {
    const FromMedian level = times_power(scale, ratio);
    return known_noise ? FromMedian{0, level(*known_noise)} : level;
  };
  const double mean =
      known_noise || model.along_time.empty() ? 1 : 1 / quantile_over_mean(model, frames, 0.5);
  const double rare = false_alarm || is_short
                          ? threshold_for(false_alarm.value_or(default_false_alarm), model, frames,
                                          stretches.reference)
                          : 0;
  return {times(mean), times(std::max(rare, mean * above))};
}

double Detector::threshold_ratio(Count frames, bool is_short) const {
  const Levels levels = levels_for(frames, is_short);
  return power_of(levels.threshold(1)) / power_of(levels.noise(1));
}

FromMedian Detector::raised_level(Count frames, bool is_short) const {
  constexpr double rarest_hits = 1e-4;   // The share of that signal's bins which are hits.
  constexpr double most_of_noise = 0.1;  // The share of the noise's bins which may be raised.
  // Where the chain's noise has no model, its frames are taken to be independent.
  const NoiseModel spread = model.along_time.empty() ? NoiseModel{.along_time = {1}} : model;
  const double faintest =
      threshold_ratio(frames, is_short) / quantile_over_mean(spread, frames, 1 - rarest_hits);
  return times_power(scale,
                     std::max(faintest, quantile_over_mean(spread, frames, 1 - most_of_noise)));
}

double Detector::power_of(double value) const {
  if (scale == Scale::decibels) return std::exp(value * (std::log(10) / 10));
  return scale == Scale::magnitude ? value * value : value;
}

}  // namespace spectrad
