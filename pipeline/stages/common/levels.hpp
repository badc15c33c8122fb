// Levels that a user gives in the unit of a chain's values, such as a mask's.
#pragma once

#include "pipeline/graph/stage.hpp"

namespace spectrad {

// A number, perhaps with its unit: -60, -60 dBm, 1e-3 V.
struct Level {
  explicit Level(const Setting& setting);

  // Throws Refusal if the signal has another unit.
  double in_unit_of(const Signal& signal) const;

  double value = 0;
  std::string unit;
};

ValueType level_type();

// Refuses a level that is written in another unit than the signal's, or that can only be meant in
// decibels, which the signal is not.
void check_level(double value, const std::string& unit, const Signal& signal);

// Refuses complex values, and those that are not yet levels.
void need_levels_or_decibels(const Lowering& chain);

// Refuses all but a last axis in Hz, and returns it.
const AxisState& frequency_axis(const Lowering& chain);

// Warns if those frequencies reach the slopes of a filter before it, where levels read low.
void warn_of_slopes(Lowering& chain, double low, double high, const std::string& what);

// What all channels add to that axis. Refuses subbands, which add different frequencies.
double common_frequency(const Lowering& chain);

}  // namespace spectrad
