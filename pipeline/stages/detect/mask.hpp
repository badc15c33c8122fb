// The option `mask` of `detect`: the level that each bin or band has to stay below.
#pragma once

#include <set>

#include "pipeline/stages/common/levels.hpp"

namespace spectrad::stages {

class Mask {
 public:
  explicit Mask(const StageOptions& options);
  explicit Mask(double level) : levels_{level} {}

  static ValueType type();

  // A level for each value of a result as it is stored: for one channel if all have the same, and
  // otherwise for each. It is infinite where nothing is watched. Throws Refusal.
  std::vector<double> limits_for(const Signal& signal) const;

  // Of its points, if it has any.
  std::optional<std::pair<double, double>> range() const;

 private:
  void read_rows(std::span<const std::vector<Setting>> rows, const Setting& whole);
  void add_level(const Setting& setting);
  std::vector<double> by_name(const Axis& axis) const;

  std::vector<double> levels_;
  std::vector<double> frequencies_;  // Of the levels, if they are points.
  std::vector<std::string> names_;   // Of their bands, if they are named.
  std::set<std::string> units_;      // That they are written in.
  Array array_;                      // In place of all those.
};

}  // namespace spectrad::stages
