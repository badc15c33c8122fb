// Turns spectra into bytes. Each bin is levelled by its own mean and spread over the rows so far,
// so that a band's shape and a drifting gain take none of the 8 bits.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <vector>

namespace spectrad {

class Leveller {
 public:
  // A value that is missing becomes 0, and no other does.
  void append(std::span<const float> row, std::string& bytes) {
    bins_.resize(row.size());
    for (std::size_t index = 0; index < row.size(); ++index)
      bytes += static_cast<char>(std::isfinite(row[index]) ? bins_[index].level(row[index]) : 0);
  }

 private:
  struct Bin {
    double rows = 0;
    double mean = 0;
    double variance = 0;

    int level(double value) {
      constexpr double remembered_rows = 8192;
      constexpr double settled_rows = 32;
      constexpr double steps_a_deviation = 16;
      // A bright pulse must not dim what follows it.
      const double most = rows > settled_rows && variance > 0 ? 4 * std::sqrt(variance) : HUGE_VAL;
      const double deviation = std::clamp(value - mean, -most, most);
      rows = std::min(rows + 1, remembered_rows);
      mean += deviation / rows;
      variance = (variance + deviation * deviation / rows) * (1 - 1 / rows);
      const double steps =
          variance > 0 ? steps_a_deviation * (value - mean) / std::sqrt(variance) : 0;
      return static_cast<int>(std::clamp(128.5 + steps, 1.0, 255.0));
    }
  };

  std::vector<Bin> bins_;
};

}  // namespace spectrad
