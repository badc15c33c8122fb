// The rate and the frequency that radio programs put in the names of their I/Q recordings.
#include <fmt/core.h>

#include <charconv>
#include <regex>

#include "config/files/readers.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

struct NamePattern {
  std::regex pattern;  // Of a name in lower case.
  int frequency = 0;   // The group that holds it, or 0.
  int rate = 0;
  std::string format;                // If the extension does not tell it.
  bool names_one_component = false;  // Its extension is the type of I and of Q, as in .s16.
};

// In these, # is a number, with k, m or g after it for its unit. The first that fits decides. A
// frequency alone is believed only in a known recorder's name: tone_1khz is not tuned to 1 kHz.
std::vector<NamePattern> make_name_patterns() {
  const auto named = [](std::string pattern, int frequency, int rate, const char* format = "") {
    for (std::size_t place = 0; (place = pattern.find('#')) != std::string::npos;)
      pattern.replace(place, 1, R"((\d+(?:\.\d+)?(?:e\+?\d+)?[kmg]?))");
    return NamePattern{std::regex(pattern), frequency, rate, format};
  };
  NamePattern satdump = named(R"(_(\d+)sps_(\d+)hz)", 2, 1);
  satdump.names_one_component = true;
  return {satdump, named(R"(gqrx_\d{8}_\d{6}_#_#_fc\.)", 1, 2, "cf32_le"),
          named(R"(sigdigger_(?:\d{8}_\d{6}z_)?#_#_float32_iq\.)", 2, 1, "cf32_le"),
          named(R"(-f#-s#(?:-t\d+)?\.[a-z])", 1, 2),  // osmocom_fft
          // Universal Radio Hacker, whose decimal point is an underscore.
          named(R"(-(\d+(?:_\d+)?[kmg]?)hz-(\d+(?:_\d+)?[kmg]?)sps)", 1, 2),
          named(R"((?:^|[-_ ])#sps[-_ ]#hz)", 2, 1),
          named(R"((?:^|[-_ ])#hz[-_ ]#sps)", 1, 2),  // RF Analyzer
          // rtl_433
          named(R"((?:^|_)(\d+(?:\.\d+)?m)(?:hz)?_(\d+(?:\.\d+)?k)(?:sps)?(?:_|\.[a-z]))", 1, 2),
          named(R"((?:^|_)(\d+(?:\.\d+)?k)(?:sps)?_(\d+(?:\.\d+)?m)(?:hz)?(?:_|\.c))", 2, 1),
          named(R"(baseband_#hz_\d\d-)", 1, 0),  // SDR++
          // SDR#, HDSDR, SDRuno, SDRconnect and hackrf_transfer. Demodulated sound ends in _AF.
          named(R"((?:sdr|hackrf|airspy)\w*_\d{8}_\d{6}z?_#hz(?:_iq|_rf)?(?:[-_]\d+)?\.)", 1, 0),
          named(R"(\d\d-[a-z]{3}-\d{4} \d{6}\.\d{3} #hz)", 1, 0),  // SDR Console
          named(R"(\d{8}t\d{6}z_(\d+)_(?:.*_)?iq\.)", 1, 0),       // KiwiSDR
          named(R"((?:^|[-_ ])#sps(?:[-_ .]|$))", 0, 1)};
}

// "433.92m", "433_92m" and "4.3392e+08" are all "433920000".
std::string plain_number(std::string text) {
  std::ranges::replace(text, '_', '.');
  long double value = 0;
  const char* unit = std::from_chars(text.data(), text.data() + text.size(), value).ptr;
  value *= *unit == 'k' ? 1e3L : *unit == 'm' ? 1e6L : *unit == 'g' ? 1e9L : 1;
  return fmt::format("{}", static_cast<double>(value));
}

}  // namespace

void read_recorder_name(const std::filesystem::path& path, SampleFile& file) {
  static const std::vector<NamePattern> patterns = make_name_patterns();
  const std::string name = lower_case(path.filename().native());
  std::smatch groups;
  const auto found = std::ranges::find_if(patterns, [&](const NamePattern& one) {
    return std::regex_search(name, groups, one.pattern);
  });
  if (found == patterns.end()) return;
  if (!found->format.empty()) file.supplement("format", found->format, "its name");
  if (found->rate != 0)
    file.supplement("sample_rate", plain_number(groups[found->rate]), "its name");
  if (found->frequency == 0) return;

  const auto format = file.keys.find("format");
  if (format != file.keys.end() && found->names_one_component && !file.layout)
    format->second.front() = 'c';
  if (format == file.keys.end() || format->second.starts_with('c')) {
    file.supplement("center_frequency", plain_number(groups[found->frequency]), "its name");
  } else if (file.layout && file.layout->channels == 2 &&
             std::ranges::count(file.warnings, likely_iq) == 0) {
    file.warnings.emplace_back(likely_iq);
  }
}

}  // namespace spectrad
