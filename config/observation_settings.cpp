#include "config/observation_settings.hpp"

#include "daemon/formats/sky.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

// A plain number of right ascension could be hours or degrees, so it needs its unit.
double as_sky_angle(const Setting& setting, bool counts_hours) {
  const char* form = counts_hours
                         ? "from 0 to 24 hours, such as 18:07:38.0, or degrees such as 271.908deg"
                         : "from -90 to 90 degrees, such as -08:47:43.7 or -8.795deg";
  std::optional<double> degrees = sexagesimal(setting.text);
  if (degrees && counts_hours && setting.text.find('d') == std::string::npos) *degrees *= 15;
  Setting number = setting;
  if (number.text.ends_with("deg")) number.text.resize(number.text.size() - 3);
  if (!degrees && (number.text != setting.text || !counts_hours) &&
      number.text.find(':') == std::string::npos)
    degrees = as_number(number);
  if (!degrees || *degrees < (counts_hours ? 0 : -90) || *degrees > (counts_hours ? 360 : 90))
    setting.expected(form);
  return *degrees;
}

}  // namespace

const OptionTable& observation_options() {
  using namespace value_type;
  static const OptionTable table{
      {"source", text(), "", "The name of what is observed."},
      {"ra", number(), "", "Its right ascension (J2000), such as 18:07:38.0 or 271.908deg."},
      {"dec", number(), "", "Its declination, such as -08:47:43.7 or -8.795deg."},
      {"telescope", text(), "", "The telescope's name."}};
  return table;
}

Observation read_observation(const Setting& setting, Observation known) {
  const Options keys(setting, observation_options());
  known.source = keys.read("source", as_text).value_or(known.source);
  known.telescope = keys.read("telescope", as_text).value_or(known.telescope);
  if (keys.find("ra") != nullptr || keys.find("dec") != nullptr) {
    known.ra = as_sky_angle(keys.require("ra"), true);
    known.dec = as_sky_angle(keys.require("dec"), false);
  }
  return known;
}

}  // namespace spectrad
