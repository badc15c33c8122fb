#include "pipeline/stages/detect/detector.hpp"

#include <algorithm>
#include <cmath>

#include "pipeline/stages/detect/event_joiner.hpp"

namespace spectrad {
namespace {

// Multiplies the power of a level that is in that scale.
FromMedian times_power(Thresholds::Scale scale, double ratio) {
  if (scale == Thresholds::Scale::decibels) return {1, 10 * std::log10(ratio)};
  return {scale == Thresholds::Scale::magnitude ? std::sqrt(ratio) : ratio};
}

}  // namespace

Levels Thresholds::levels_for(const NoiseModel& model, Count frames) const {
  const bool is_short = frames < least_full_frames;
  if (is_short && model.along_time.empty())
    return {{}, {0, std::numeric_limits<double>::infinity()}};
  const auto times = [this](double ratio) {
    const FromMedian level = times_power(scale, ratio);
    return has_known_noise != 0 ? FromMedian{0, level(known_noise)} : level;
  };
  frames *= frames_per_frame;
  const double mean = has_known_noise != 0 || model.along_time.empty()
                          ? 1
                          : 1 / quantile_over_mean(model, frames, 0.5);
  const double rate = false_alarm > 0 ? false_alarm : default_false_alarm;
  const double rare =
      false_alarm > 0 || is_short ? threshold_for(rate, model, frames, reference) : 0;
  return {times(mean), times(std::max(rare, mean * above))};
}

double Thresholds::ratio_of(const Levels& levels) const {
  return power_of(levels.threshold(1)) / power_of(levels.noise(1));
}

FromMedian Thresholds::raised_level(const NoiseModel& model, Count frames) const {
  constexpr double rarest_hits = 1e-4;   // The share of that signal's bins which are hits.
  constexpr double most_of_noise = 0.1;  // The share of the noise's bins which may be raised.
  // Where the chain's noise has no model, its frames are taken to be independent.
  const NoiseModel spread = model.along_time.empty() ? NoiseModel{.along_time = {1}} : model;
  const auto quantile = [&](double share) {
    return quantile_over_mean(spread, frames * frames_per_frame, share);
  };
  const double faintest = ratio_of(levels_for(model, frames)) / quantile(1 - rarest_hits);
  return times_power(scale, std::max(faintest, quantile(1 - most_of_noise)));
}

double Thresholds::power_of(double value) const {
  if (scale == Scale::decibels) return std::exp(value * (std::log(10) / 10));
  return scale == Scale::magnitude ? value * value : value;
}

Levels Marking::levels_for(const Routine& routine, Count frames) const {
  if (frames == usual_frames) return usual_levels;
  return thresholds.levels_for({lag_frames, *routine.tables[along_time_table].values,
                                *routine.tables[across_bins_table].values},
                               frames);
}

std::unique_ptr<EventFinder> Detector::start(Count first_id) const {
  return std::make_unique<EventJoiner>(first_id);
}

}  // namespace spectrad
