#include "config/observation_settings.hpp"

#include <fmt/core.h>

#include <algorithm>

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

const OptionTable& site_options() {
  using namespace value_type;
  static const OptionTable table{
      {"latitude", number(), "", "In degrees north, such as -30.7131 or -30:42:47.", true},
      {"longitude", number(), "", "In degrees east.", true},
      {"altitude", number(), "0", "In metres above the WGS 84 ellipsoid."}};
  return table;
}

double as_within(const Setting& setting, double least, double most, std::string_view unit) {
  const std::optional<double> angle = unit == "degrees" ? sexagesimal(setting.text) : std::nullopt;
  const double value = angle ? *angle : as_number(setting);
  if (value < least || value > most)
    setting.expected(fmt::format("from {} to {} {}", least, most, unit));
  return value;
}

Site as_site(const Setting& setting) {
  const Options keys(setting, site_options());
  return {as_within(keys.require("latitude"), -90, 90, "degrees"),
          as_within(keys.require("longitude"), -180, 360, "degrees"),
          as_within(keys.value("altitude"), -1000, 10'000, "metres")};
}

std::vector<Antenna> as_antennas(const Setting& setting) {
  if (setting.kind != Setting::Kind::map)
    setting.expected("a map from each name to [east, north, up] in metres");
  std::vector<Antenna> antennas;
  for (const Setting& entry : setting.children) {
    if (entry.kind != Setting::Kind::list || entry.children.size() != 3)
      entry.expected("[east, north, up] in metres from the site");
    antennas.push_back({entry.key});
    std::ranges::transform(entry.children, antennas.back().place.begin(), as_number);
  }
  return antennas;
}

}  // namespace

const OptionTable& observation_options() {
  using namespace value_type;
  static const OptionTable table{
      {"source", text(), "", "The name of what is observed."},
      {"ra", number(), "", "Its right ascension (J2000), such as 18:07:38.0 or 271.908deg."},
      {"dec", number(), "", "Its declination, such as -08:47:43.7 or -8.795deg."},
      {"telescope", text(), "", "The telescope's name."},
      {"site", map_of(site_options(), "a map"), "", "Where the telescope stands."},
      {"antennas", named(list_of(number(), "[east, north, up]"), "a map from names to places"), "",
       "Each antenna's name and place, in metres from the site and in the order of the channels."},
      {"feeds", choice({"linear", "circular"}), "linear",
       "Whether the polarisations are X and Y, or R and L."},
      {"dut1", number(), "0", "UT1 less UTC, in seconds."}};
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
  known.site = keys.read("site", as_site);
  known.antennas = keys.read("antennas", as_antennas).value_or(known.antennas);
  known.has_circular_feeds = keys.choice("feeds") == 1;
  known.dut1 = as_within(keys.value("dut1"), -1, 1, "seconds");
  return known;
}

}  // namespace spectrad
