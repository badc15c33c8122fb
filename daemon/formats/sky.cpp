#include "daemon/formats/sky.hpp"

#include <cmath>
#include <regex>

namespace spectrad {

std::optional<Timestamp> time_of_mjd(double mjd, double seconds) {
  if (!(mjd > 0 && mjd < 2.9e6 && std::abs(seconds) < 1e9)) return std::nullopt;
  const Timestamp midnight{(static_cast<Count>(mjd) - mjd_of_1970) * seconds_a_day};
  return midnight.after(std::llround(1e9 * ((mjd - std::floor(mjd)) * seconds_a_day + seconds)),
                        1e9);
}

std::optional<double> sexagesimal(std::string_view text) {
  static const std::regex form(
      R"(([+-]?)(\d{1,3})[:hd ]([0-5]?\d)(?:[:m ]([0-5]?\d(?:\.\d{0,20})?)s?|m)?)");
  std::match_results<std::string_view::const_iterator> parts;
  if (text.size() > 40 || !std::regex_match(text.begin(), text.end(), parts, form))
    return std::nullopt;
  const double size = std::stod(parts[2]) + std::stod(parts[3]) / 60 +
                      (parts[4].matched ? std::stod(parts[4]) / 3600 : 0);
  return parts[1] == "-" ? -size : size;
}

}  // namespace spectrad
