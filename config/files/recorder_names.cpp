// The rate and the frequency that radio programs put in the names of their I/Q recordings.
#include <fmt/core.h>

#include <charconv>
#include <regex>

#include "config/files/readers.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

struct NamePattern {
  enum class Manner {
    usual,
    one_component,  // The extension is the type of I and of Q, as in .s16.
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
      {R"(-(\d+(?:_\d+)?[kmg]?)hz-(\d+(?:_\d+)?[kmg]?)sps)", 1, 2},
      {R"((?:^|[-_ ])#sps[-_ ]#hz)", 2, 1, "", anyones},
      {R"((?:^|[-_ ])#hz[-_ ]#sps)", 1, 2, "", anyones},
      // rtl_433, in either order.
      {R"((?:^|_)(\d+(?:\.\d+)?m)(?:hz)?_(\d+(?:\.\d+)?k)(?:sps)?(?:_|\.[a-z]))", 1, 2},
      {R"((?:^|_)(\d+(?:\.\d+)?k)(?:sps)?_(\d+(?:\.\d+)?m)(?:hz)?(?:_|\.c))", 2, 1},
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

}  // namespace

void read_recorder_name(const std::filesystem::path& path, SampleFile& file) {
  const std::string name = lower_case(path.filename().native());
  std::smatch groups;
  const auto found = std::ranges::find_if(name_patterns(), [&](const NamePattern& one) {
    return std::regex_search(name, groups, one.pattern);
  });
  if (found == name_patterns().end()) return;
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
