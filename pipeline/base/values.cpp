#include "pipeline/base/values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <map>

#include "pipeline/base/limits.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

struct Measure {
  long double number;  // Holds every 64-bit integer.
  std::string unit;
};

using Units = std::map<std::string, long double>;

bool is_digit(char character) {
  return character >= '0' && character <= '9';
}

std::optional<Measure> split_measure(const Setting& setting) {
  if (setting.kind != Setting::Kind::text || setting.text.size() > 100) return std::nullopt;
  std::string text = setting.text;
  std::erase(text, '_');
  if (text.starts_with('+') && !text.starts_with("+-")) text.erase(0, 1);
  Measure measure{};
  const auto [rest, error] =
      std::from_chars(text.data(), text.data() + text.size(), measure.number);
  if (error != std::errc() || !std::isfinite(static_cast<double>(measure.number)))
    return std::nullopt;
  measure.unit = text.substr(rest - text.data());
  measure.unit.erase(0, measure.unit.find_first_not_of(' '));
  return measure;
}

// What looks like a number, but could be either of two.
void refuse_ambiguous(const Setting& setting) {
  const std::string& text = setting.text;
  const std::size_t first = text.find_first_not_of("+-");
  if (first == std::string::npos || !is_digit(text[first])) return;
  if (text.find(',') != std::string::npos) {
    setting.refuse(fmt::format(
        "{} has a comma in {}; write a decimal point, and no separator between thousands",
        setting.subject(), in_quotes(text)));
  }
  if (text[first] == '0' && is_digit(text[first + 1])) {
    setting.refuse(fmt::format(
        "{} has a leading zero in {}, as an octal number or the rest of \"1,024\" would; write "
        "the plain number",
        setting.subject(), in_quotes(text)));
  }
}

long double in_units(const Setting& setting, const Units& units, std::string_view what) {
  refuse_ambiguous(setting);
  const std::optional<Measure> measure = split_measure(setting);
  const auto unit = measure ? units.find(lower_case(measure->unit)) : units.end();
  if (unit == units.end()) setting.expected(what);
  const long double value = measure->number * unit->second;
  if (!std::isfinite(static_cast<double>(value))) setting.expected(what);
  return value;
}

double with_prefix(const Setting& setting, const Words& names, std::string_view what) {
  if (const auto measure = split_measure(setting); measure && measure->unit.starts_with('m')) {
    setting.refuse(
        fmt::format("{} in {} could be milli or mega; write M for mega, or the plain number",
                    in_quotes("m"), in_quotes(setting.text)));
  }
  Units units;
  for (const auto& [prefix, factor] : Units{{"", 1}, {"k", 1e3L}, {"m", 1e6L}, {"g", 1e9L}}) {
    for (const std::string_view name : names) units[prefix + std::string(name)] = factor;
  }
  return static_cast<double>(in_units(setting, units, what));
}

Units time_units() {
  return {{"ns", 1e-9L}, {"us", 1e-6L}, {"µs", 1e-6L}, {"ms", 1e-3L}, {"s", 1},
          {"sec", 1},    {"min", 60},   {"h", 3600},   {"d", 86400}};
}

}  // namespace

double as_number(const Setting& setting) {
  return static_cast<double>(in_units(setting, {{"", 1}}, "a number"));
}

double as_positive(const Setting& setting) {
  const double number = as_number(setting);
  if (number <= 0) setting.expected("above 0");
  return number;
}

double as_decibels(const Setting& setting) {
  return static_cast<double>(in_units(setting, {{"", 1}, {"db", 1}}, "a level such as 10 dB"));
}

std::optional<std::pair<double, std::string>> as_measure(const Setting& setting) {
  const std::optional<Measure> measure = split_measure(setting);
  if (!measure) return std::nullopt;
  refuse_ambiguous(setting);
  return std::pair(static_cast<double>(measure->number), measure->unit);
}

double as_frequency(const Setting& setting) {
  return with_prefix(setting, {"", "hz"}, "a frequency such as 145e6 or 145MHz");
}

double as_rate(const Setting& setting) {
  const double rate =
      with_prefix(setting, {"", "hz", "s/s", "sps"}, "a rate such as 2.4e6 or 2.4MS/s");
  if (rate < 1e-9 || rate > 1e15) setting.expected("from 1e-9 to 1e15 samples a second");
  return rate;
}

Count as_integer(const Setting& setting, Count least, Count most) {
  const std::string what = fmt::format("a whole number from {} to {}", least, most);
  const long double number = in_units(setting, {{"", 1}}, what);
  // "1.000" is a thousand in half of Europe.
  const bool thousands = setting.text.ends_with(".000");
  if (thousands || number != std::floor(number) || number < least || number > most) {
    setting.expected(what);
  }
  return static_cast<Count>(number);
}

Count as_bytes(const Setting& setting) {
  Units units{{"", 1}, {"b", 1}};
  int power = 0;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    units[prefix + "b"] = std::pow(1000.0L, ++power);
    units[prefix] = units[prefix + "i"] = units[prefix + "ib"] = std::pow(1024.0L, power);
  }
  constexpr std::string_view what = "a size such as 64MiB or 2GB";
  const long double bytes = in_units(setting, units, what);
  if (bytes < 1 || bytes > 1e18L) setting.expected(what);
  return static_cast<Count>(bytes);
}

std::chrono::duration<double> as_duration(const Setting& setting) {
  const long double seconds =
      in_units(setting, time_units(), "a duration with its unit, such as 500ms, 10s, 5min or 2h");
  if (seconds <= 0 || seconds > 3650 * 86400) setting.expected("above 0 and at most 3650d");
  return std::chrono::duration<double>(seconds);
}

double as_seconds(const Setting& setting) {
  if (!is_duration(setting)) return as_number(setting);
  return static_cast<double>(in_units(setting, time_units(), "a number of seconds"));
}

bool is_duration(const Setting& setting) {
  const std::optional<Measure> measure = split_measure(setting);
  return measure && time_units().contains(lower_case(measure->unit));
}

bool as_flag(const Setting& setting) {
  const Words words{"false", "true", "no", "yes", "off", "on"};
  const auto found = std::ranges::find(words, lower_case(setting.text), lower_case);
  if (found == words.end()) setting.expected("true or false");
  return (found - words.begin()) % 2 == 1;
}

std::string as_text(const Setting& setting) {
  if (setting.text.empty() || printable(setting.text) != setting.text) {
    setting.expected("text without control characters");
  }
  return setting.text;
}

std::filesystem::path as_path(const Setting& setting, const std::filesystem::path& folder) {
  return folder / as_text(setting);
}

std::vector<Setting> shape_sizes(const Setting& setting) {
  std::vector<Setting> sizes;
  if (setting.kind != Setting::Kind::text) sizes = {setting.items().begin(), setting.items().end()};
  const std::string text = lower_case(setting.text);
  for (std::size_t start = 0; setting.kind == Setting::Kind::text && start <= text.size() &&
                              sizes.size() <= limits::frame_axes;) {
    const std::size_t cross = std::min(text.find('x', start), text.size());
    sizes.emplace_back(setting).text = setting.text.substr(start, cross - start);
    start = cross + 1;
  }
  if (sizes.empty() || sizes.size() > limits::frame_axes) {
    setting.refuse(fmt::format("a frame has 1 to {} axes", limits::frame_axes));
  }
  return sizes;
}

std::size_t as_choice(const Setting& setting, const Words& words) {
  if (setting.kind != Setting::Kind::text)
    setting.expected(fmt::format("a word such as {}", words.front()));
  const auto found = std::ranges::find(words, lower_case(setting.text), lower_case);
  if (found == words.end()) {
    setting.refuse(fmt::format("{} cannot be {}{}", setting.subject(), in_quotes(setting.text),
                               suggest(setting.text, words)));
  }
  return found - words.begin();
}

std::string name_of(const Setting& entry) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-' || letter == '.';
  };
  if (entry.key.empty() || entry.key.size() > 64 || !std::ranges::all_of(entry.key, plain)) {
    entry.refuse(fmt::format("the name {} must be 1 to 64 of a-z, A-Z, 0-9, _, - and .",
                             in_quotes(entry.key)));
  }
  return entry.key;
}

}  // namespace spectrad
