// What a telescope looks at, and from where, for the files that say so.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace spectrad {

// A place on the WGS 84 ellipsoid.
struct Site {
  double latitude = 0;  // These two are in degrees.
  double longitude = 0;
  double altitude = 0;  // In metres.

  bool operator==(const Site&) const = default;
};

struct Antenna {
  std::string name;
  std::array<double, 3> place{};  // East, north and up from the site, in metres.

  bool operator==(const Antenna&) const = default;
};

struct Observation {
  std::string source;
  std::optional<double> ra;  // These two are J2000, in degrees.
  std::optional<double> dec;
  std::string telescope;
  std::optional<Site> site;
  std::vector<Antenna> antennas;  // In the order of the stream's channels.
  bool has_circular_feeds = false;
  double dut1 = 0;  // UT1 less UTC, in seconds.

  bool operator==(const Observation&) const = default;
};

}  // namespace spectrad
