#include "pipeline/graph/zoom.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "pipeline/base/text.hpp"
#include "pipeline/graph/input_signal.hpp"
#include "pipeline/graph/window.hpp"

namespace spectrad {
namespace {

std::pair<double, double> band_of(const InputSignal& signal) {
  const double reach = (signal.lower_sideband ? -0.5 : 0.5) * signal.sample_rate;
  return std::minmax({signal.center_frequency - (signal.layout.format.complex ? reach : 0),
                      signal.center_frequency + reach});
}

}  // namespace

// It falls from the edge of the flat share to 85 dB down at the edge of the band, so that nothing
// folds in anywhere. Its first weight is 0, which leaves an odd number and a whole delay.
std::vector<double> Zoom::filter() const {
  const Count length = taps * decimate;
  std::vector<double> weights = make_window({WindowKind::kaiser, 8.6}, length - 2);
  weights.push_back(weights.front());
  weights.insert(weights.begin(), 0);
  const double width = (1 + flat_share) / 2 / static_cast<double>(decimate);
  for (Count index = 1; index < length; ++index) {
    const double angle = std::numbers::pi * width * static_cast<double>(index - delay());
    if (angle != 0) weights[index] *= std::sin(angle) / angle;
  }
  const auto sum = static_cast<double>(std::accumulate(weights.begin(), weights.end(), 0.0L));
  for (double& weight : weights) weight /= sum;
  return weights;
}

Zoom plan_zoom(const InputSignal& signal, double frequency, Count decimate) {
  if (const auto [low, high] = band_of(signal); frequency < low || frequency > high) {
    throw Refusal(fmt::format("needs a frequency within the stream's band, {} to {}{}",
                              format_si(low, "Hz", 10), format_si(high, "Hz", 10),
                              signal.sample_rate.is_known() ? ", and not an offset from its centre"
                                                            : "; the stream has no sample_rate"));
  }
  const long double offset = static_cast<long double>(frequency) - signal.center_frequency;
  const long double turns =
      std::round(0x1p64L * (signal.lower_sideband ? -offset : offset) / signal.sample_rate);
  return {decimate, static_cast<std::uint64_t>(static_cast<__int128_t>(turns))};
}

bool stays_within(const InputSignal& signal, double frequency, Count decimate) {
  const auto [low, high] = band_of(signal);
  const double reach = Zoom::flat_share / 2 * signal.sample_rate / static_cast<double>(decimate);
  return frequency - reach >= low && frequency + reach <= high;
}

}  // namespace spectrad
