#include "daemon/formats/uvh5/geometry.hpp"

#include <erfa.h>
#include <erfam.h>

#include <cmath>

#include "daemon/formats/sky.hpp"

namespace spectrad {
namespace {

// Turns the coordinates `from` and `to` into those of axes that are turned by the angle.
void turn_axes(double angle, double& from, double& to) {
  const double turned = from * std::cos(angle) + to * std::sin(angle);
  to = to * std::cos(angle) - from * std::sin(angle);
  from = turned;
}

// The axes point to the equator on the site's meridian, to the east, and to the pole.
Vector3 meridian_offset(const Site& site, const Antenna& antenna) {
  auto [east, north, up] = antenna.place;
  turn_axes(-site.latitude * ERFA_DD2R, up, north);
  return {up, east, north};
}

}  // namespace

Vector3 earth_offset(const Site& site, const Antenna& antenna) {
  Vector3 offset = meridian_offset(site, antenna);
  turn_axes(-site.longitude * ERFA_DD2R, offset[0], offset[1]);
  return offset;
}

Pointing::Pointing(const Observation& observation, Timestamp time)
    : site(observation.site.value_or(Site{})), dec(site.latitude * ERFA_DD2R) {
  const Count days = time.seconds / seconds_a_day;
  const double midnight = ERFA_DJM0 + static_cast<double>(mjd_of_1970 + days);
  const double fraction = time.seconds_since({days * seconds_a_day}) / seconds_a_day;
  julian_date = midnight + fraction;

  eraASTROM context;
  double origins = 0;  // The equation of the origins.
  eraApco13(midnight, fraction, observation.dut1, site.longitude * ERFA_DD2R, dec, site.altitude, 0,
            0, 0, 0, 0, 0, &context, &origins);
  if (observation.ra && observation.dec) {
    double local_ra = 0;  // From the celestial intermediate origin.
    eraAtciqz(*observation.ra * ERFA_DD2R, *observation.dec * ERFA_DD2R, &context, &local_ra, &dec);
    hour_angle = context.eral - local_ra;

    // Two points beside the source, on its apparent meridian, show how the catalogue is turned.
    constexpr double half_a_degree = ERFA_DD2R / 2;
    std::array<double, 4> ends{};
    eraAticq(local_ra, dec - half_a_degree, &context, ends.data(), &ends[1]);
    eraAticq(local_ra, dec + half_a_degree, &context, &ends[2], &ends[3]);
    frame_angle = -eraPas(ends[0], ends[1], ends[2], ends[3]);
  }
  ra = eraAnp(context.eral - origins - hour_angle);
}

Vector3 Pointing::uvw_of(const Antenna& antenna) const {
  auto [w, u, v] = meridian_offset(site, antenna);
  turn_axes(-hour_angle, w, u);
  turn_axes(dec, w, v);
  turn_axes(-frame_angle, u, v);
  return {u, v, w};
}

}  // namespace spectrad
