#include "pipeline/stages/common/levels.hpp"

#include <fmt/core.h>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

// "dB(FS^2/Hz)" becomes "dbfs/hz", which is how people write it.
std::string as_spoken(const std::string& unit) {
  std::string text = lower_case(unit);
  std::erase_if(text, [](char letter) { return letter == '(' || letter == ')' || letter == ' '; });
  if (const std::size_t square = text.find("^2");
      text.starts_with("db") && square != std::string::npos)
    text.erase(square, 2);
  return text;
}

}  // namespace

Level::Level(const Setting& setting) {
  const auto measure = as_measure(setting);
  if (!measure) setting.expected(level_type().description);
  std::tie(value, unit) = *measure;
}

double Level::in_unit_of(const Signal& signal) const {
  check_level(value, unit, signal);
  return value;
}

ValueType level_type() {
  return {"a level such as -60 or -60 dBm", value_type::number().schema};
}

void check_level(double value, const std::string& unit, const Signal& signal) {
  const bool is_in_decibels = signal.quantity == Quantity::decibels;
  const std::string spoken = as_spoken(unit);
  const bool fits = spoken == "db" ? is_in_decibels && !signal.unit.starts_with("dBm")
                                   : unit.empty() || spoken == as_spoken(signal.unit);
  if (!fits) {
    throw Refusal(
        fmt::format("has a level in {}, but its values are in {}{}", in_quotes(unit), signal.unit,
                    spoken.starts_with("db") && !is_in_decibels ? ": put db before it" : ""));
  }
  if (value < 0 && !is_in_decibels && signal.quantity != Quantity::amplitude &&
      !signal.may_be_negative) {
    throw Refusal(fmt::format(
        "has a level of {}, but values in {} are never below 0; for decibels, put db before it",
        value, signal.unit));
  }
}

void need_levels_or_decibels(const Lowering& chain) {
  const Signal& signal = chain.signal();
  if (signal.quantity != Quantity::decibels || signal.may_be_negative) chain.need_levels();
}

const AxisState& frequency_axis(const Lowering& chain) {
  const Signal& signal = chain.signal();
  if (signal.axes.empty() || signal.axes.back().axis.unit != "Hz")
    chain.refuse("a last axis of frequency, as fft gives");
  return signal.axes.back();
}

void warn_of_slopes(Lowering& chain, double low, double high, const std::string& what) {
  const Signal& signal = chain.signal();
  const std::optional<Spectrum>& spectrum = signal.axes.back().spectrum;
  const std::vector<double> offsets = signal.channel_frequencies();
  if (!signal.flat_share || !spectrum || spectrum->half ||
      (!offsets.empty() && offsets.front() != offsets.back()))
    return;
  const double centre = spectrum->carrier + (offsets.empty() ? 0 : offsets.front());
  const double reach = *signal.flat_share / 2 / spectrum->source.step;
  if (low >= centre - reach && high <= centre + reach) return;
  chain.remarks().warnings.push_back(fmt::format(
      "{} reaches the slopes of the zoom, where levels read low; it is flat from {} to {}", what,
      format_si(centre - reach, "Hz", 9), format_si(centre + reach, "Hz", 9)));
}

double common_frequency(const Lowering& chain) {
  const std::vector<double> offsets = chain.signal().channel_frequencies();
  if (offsets.empty()) return 0;
  if (std::ranges::min(offsets) != std::ranges::max(offsets))
    chain.refuse("channels that all have the same frequencies: put join before it");
  return offsets.front();
}

}  // namespace spectrad
