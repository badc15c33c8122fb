// Where an array's antennas stand, as seen from what they look at. Angles are in radians.
#pragma once

#include "pipeline/base/timestamp.hpp"
#include "pipeline/graph/observation.hpp"

namespace spectrad {

using Vector3 = std::array<double, 3>;

// From the site to the antenna, along the axes of the Earth (ECEF).
Vector3 earth_offset(const Site& site, const Antenna& antenna);

// The centre of phase at one moment: the source, or the zenith if there is none.
struct Pointing {
  Pointing(const Observation& observation, Timestamp time);

  Vector3 uvw_of(const Antenna& antenna) const;

  Site site;
  double julian_date = 0;  // In UTC.
  double hour_angle = 0;
  double ra = 0;  // These two are apparent: of the true equator and equinox, without refraction.
  double dec = 0;
  double frame_angle = 0;  // From the apparent north to that of the catalogue.
};

}  // namespace spectrad
