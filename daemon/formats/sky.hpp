// Times and directions, as astronomers' files have them.
#pragma once

#include <string_view>

#include "pipeline/base/timestamp.hpp"

namespace spectrad {

constexpr Count mjd_of_1970 = 40587;
constexpr Count seconds_a_day = 86400;

// So many seconds after the start of that modified Julian day. None outside the years 1858 to 9999.
std::optional<Timestamp> time_of_mjd(double mjd, double seconds = 0);

// Reads "18:07:38.0" or "-08 47 43.7" in units of its first field. None if it is no such text.
std::optional<double> sexagesimal(std::string_view text);

}  // namespace spectrad
