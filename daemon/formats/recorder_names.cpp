// The rate and the frequency that radio programs put in the names of their I/Q recordings.
#include <fmt/core.h>

#include <charconv>
#include <regex>

#include "daemon/formats/bare_samples.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

struct NamePattern {
  enum class Manner {
    usual,
    one_component,  // The extension is the type of I and of Q, as in .s16.
    loose,          // A recorder's, but so short that names made by hand fit it too.
    anyones,        // Of no recorder's. A frequency within the band is then likely a test tone's.
  };

  // In `text`, # is a number, with k, m or g after it for its unit.
  NamePattern(std::string text, int frequency_group, int rate_group, const char* its_format = "",
              Manner its_manner = Manner::usual)
      : frequency(frequency_group), rate(rate_group), format(its_format), manner(its_manner) {
    for (std::size_t place = 0; (place = text.find('#')) != std::string::npos;)
      text.replace(place, 1, R"((\d+(?:\.\d+)?(?:e\+?\d+)?[kmg]?))");
    pattern = text;
  }

  std::regex pattern;  // Of a name in lower case.
  int frequency;       // The group that holds it, or 0.
  int rate;
  std::string format;  // If the extension does not tell it.
  Manner manner;
};

// The first that fits decides. A frequency alone is believed only in a known recorder's name.
const std::vector<NamePattern>& name_patterns() {
  using enum NamePattern::Manner;
  static const std::vector<NamePattern> patterns{
      // SatDump
      {R"(\d\d-\d\d(?:-\d+)?_#sps_#hz)", 2, 1, "", one_component},
      {R"(gqrx_\d{8}_\d{6}_#_#_fc\.)", 1, 2, "cf32_le"},
      {R"(sigdigger_(?:\d{8}_\d{6}z_)?#_#_float32_iq\.)", 2, 1, "cf32_le"},
      // osmocom_fft
      {R"(-f#-s#(?:-t\d+)?\.[a-z])", 1, 2},
      // Universal Radio Hacker, whose decimal point is an underscore.
      {R"(-(\d+(?:_\d+)?[kmg]?)hz-(\d+(?:_\d+)?[kmg]?)sps)", 1, 2, "", loose},
      {R"((?:^|[-_ ])#sps[-_ ]#hz)", 2, 1, "", anyones},
      {R"((?:^|[-_ ])#hz[-_ ]#sps)", 1, 2, "", anyones},
      // rtl_433, in either order.
      {R"((?:^|_)(\d+(?:\.\d+)?m)(?:hz)?_(\d+(?:\.\d+)?k)(?:sps)?(?:_|\.[a-z]))", 1, 2, "", loose},
      {R"((?:^|_)(\d+(?:\.\d+)?k)(?:sps)?_(\d+(?:\.\d+)?m)(?:hz)?(?:_|\.c))", 2, 1, "", loose},
      // SDR++
      {R"(baseband_#hz_\d\d-)", 1, 0},
      // SDR#, HDSDR, SDRuno, SDRconnect and hackrf_transfer. Demodulated sound ends in _AF.
      {R"((?:sdr|hackrf|airspy)\w*_\d{8}_\d{6}z?_#hz(?:_iq|_rf)?(?:[-_]\d+)?\.)", 1, 0},
      // SDR Console
      {R"(\d\d-[a-z]{3}-\d{4} \d{6}\.\d{3} #hz)", 1, 0},
      // KiwiSDR
      {R"(\d{8}t\d{6}z_(\d+)_(?:.*_)?iq\.)", 1, 0},
      {R"((?:^|[-_ ])#sps(?:[-_ .]|$))", 0, 1, "", anyones}};
  return patterns;
}

// "433.92m", "433_92m" and "4.3392e+08" are the same.
double named_number(std::string text) {
  std::ranges::replace(text, '_', '.');
  long double value = 0;
  const char* unit = std::from_chars(text.data(), text.data() + text.size(), value).ptr;
  return static_cast<double>(value * (*unit == 'k'   ? 1e3L
                                      : *unit == 'm' ? 1e6L
                                      : *unit == 'g' ? 1e9L
                                                     : 1));
}

// True if `number` may be the decimals of a number that begins in `before`, as in 433_92MHz. A
// date, a time and a counter with leading zeros do not begin one.
bool may_be_decimals(const std::string& before, const std::string& number) {
  static const std::regex whole_part(R"((^|[-_ ])(0|[1-9]\d{0,4})[-_]$)");
  static const std::regex other_meaning(
      R"((^|\D)(rtl_433|\d{8}[-_t](\d{4}|\d\d_\d\d_\d\d)|\d\d-\d\d(-\d{4})?|)"
      R"((\d{4}_\d\d_\d\d|\d\d_\d\d_\d{4})(_\d\d_\d\d(_\d\d)?)?)[-_]$)");
  return number.find_first_of("._") == std::string::npos && std::regex_search(before, whole_part) &&
         !std::regex_search(before, other_meaning);
}

// Why a name that fits `pattern` could also mean another tuning. Empty if it could not.
std::string ambiguity(const NamePattern& pattern, const std::smatch& groups,
                      const std::string& name) {
  using enum NamePattern::Manner;
  if (pattern.manner != loose && pattern.manner != anyones) return "";
  const std::string before(name.begin(), groups[1].first);
  if (may_be_decimals(before, groups[1])) return "it may have _ or - for a decimal point";

  // Universal Radio Hacker puts the bandwidth after the rate, so only what is before counts there.
  const std::string after =
      pattern.manner == anyones ? std::string(groups[0].second, name.end()) : "";
  static const std::regex rate(R"(\d[kmg]?sps)");
  if (std::regex_search(before + " " + after, rate)) return "it has several rates";
  if (pattern.frequency == 0) return "";
  static const std::regex frequency(R"(\d[kmg]?hz)");
  static const std::regex bandwidth(R"(bw[-_ ]?[\d.]+[kmg]?hz)");
  if (std::regex_search(std::regex_replace(before + " " + after, bandwidth, ""), frequency))
    return "it has several frequencies";
  static const std::regex label_before(R"((^|[-_ ])bw[-_ ]$)");
  static const std::regex label_after(R"(^[-_ ]?bw(?![-_ ]?\d))");
  const bool is_labelled = pattern.frequency == 1 ? std::regex_search(before, label_before)
                                                  : std::regex_search(after, label_after);
  return is_labelled ? "its frequency may be a bandwidth" : "";
}

}  // namespace

void read_recorder_name(const std::filesystem::path& path, SampleFile& file) {
  const std::string name = lower_case(path.filename().native());
  std::smatch groups;
  const auto found = std::ranges::find_if(name_patterns(), [&](const NamePattern& one) {
    return std::regex_search(name, groups, one.pattern);
  });
  if (found == name_patterns().end()) return;
  file.name_ambiguity = ambiguity(*found, groups, name);
  if (!file.name_ambiguity.empty()) return;
  if (!found->format.empty()) file.supplement("format", found->format, "its name");
  const double rate = found->rate != 0 ? named_number(groups[found->rate]) : 0;
  if (rate > 0) file.supplement("sample_rate", fmt::format("{}", rate), "its name");
  if (found->frequency == 0) return;
  const double frequency = named_number(groups[found->frequency]);
  if (found->manner == NamePattern::Manner::anyones && frequency <= rate / 2) return;

  const auto format = file.keys.find("format");
  if (format != file.keys.end() && found->manner == NamePattern::Manner::one_component &&
      !file.layout)
    format->second.front() = 'c';
  if (format == file.keys.end() || format->second.starts_with('c')) {
    file.supplement("center_frequency", fmt::format("{}", frequency), "its name");
  } else if (file.layout && file.layout->channels == 2 &&
             std::ranges::count(file.warnings, likely_iq) == 0) {
    file.warnings.emplace_back(likely_iq);
  }
}

}  // namespace spectrad
