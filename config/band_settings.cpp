#include "config/band_settings.hpp"

#include <fmt/core.h>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

// A list of pairs, or one pair alone.
std::span<const Setting> pairs_in(const Setting& list, std::string_view what) {
  const bool is_one = list.children.empty() || list.children.front().kind != Setting::Kind::list;
  const std::span<const Setting> pairs = is_one ? std::span(&list, 1) : list.items();
  for (const Setting& pair : pairs) {
    if (pair.kind != Setting::Kind::list || pair.children.size() != 2) pair.expected(what);
  }
  return pairs;
}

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

double as_width(const Setting& setting) {
  // A bare number could as well be meant as bins.
  if (!lower_case(setting.text).ends_with("hz") || as_frequency(setting) <= 0)
    setting.expected("a width with its unit, such as 200kHz");
  return as_frequency(setting);
}

}  // namespace

stage::Power::Scaling read_scaling(const Keys& options) {
  return static_cast<stage::Power::Scaling>(
      options.read("scaling", as_choice, Words{"none", "spectrum", "density"}).value_or(0));
}

Stage read_zoom(const Keys& options) {
  return stage::Zoom{as_frequency(options.require("frequency")),
                     as_integer(options.require("decimate"), 1, limits::decimation)};
}

Stage read_cross(const Keys& options) {
  const Setting& pairs = options.require("pairs");
  stage::Cross cross{.scaling = read_scaling(options)};
  if (const std::string word = lower_case(pairs.text); word == "stokes" || word == "all") {
    cross.choice = word == "all" ? stage::Cross::Choice::all : stage::Cross::Choice::stokes;
    return cross;
  }
  for (const Setting& pair :
       pairs_in(pairs, "stokes, all, or pairs of channels such as [[0, 1]]")) {
    cross.pairs.emplace_back(as_integer(pair.children[0], 0, limits::channels - 1),
                             as_integer(pair.children[1], 0, limits::channels - 1));
  }
  return cross;
}

Stage read_detect(const Keys& options) {
  stage::Detect detect{options.read("false_alarm", as_false_alarm),
                       options.read("above", as_level_over_noise), options.read("noise", as_number),
                       options.read("reference", as_width)};
  if (detect.noise && detect.reference)
    options.require("reference").refuse("reference is for finding the noise, which is given here");
  detect.min_duration = options.read("min_duration", as_duration).value_or(detect.min_duration);
  const Setting* bands = options.find("bands");
  if (bands == nullptr) return detect;
  if (bands->children.size() > limits::bands)
    bands->refuse(fmt::format("there can be at most {} bands", limits::bands));
  for (const Setting& band : pairs_in(*bands, "pairs of frequencies, such as [[144MHz, 146MHz]]")) {
    const auto [low, high] =
        detect.bands.emplace_back(as_frequency(band.children[0]), as_frequency(band.children[1]));
    if (low >= high) band.refuse("a band is its lowest frequency and then its highest");
  }
  return detect;
}

}  // namespace spectrad
