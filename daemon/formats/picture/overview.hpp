// All of a product's spectra, summed up in memory that does not grow with their number.
#pragma once

#include "daemon/formats/spectra.hpp"

namespace spectrad {

class Overview {
 public:
  static constexpr Count most_columns = 1024;
  static constexpr Count most_lines = 512;

  explicit Overview(const Description& description);  // Of levels in dB.

  void add(const Rows& results);

  const Description& description() const { return spectra_.description(); }
  const Axis& axis() const { return spectra_.axis(); }
  std::optional<Timestamp> start() const { return start_; }

  // A column has the highest of its bins, so that no carrier is hidden.
  Count columns() const { return columns_; }
  Count lines() const { return std::ssize(lines_); }
  Count samples_a_line() const { return samples_a_line_; }

  // In dB, for each column. A line without a result is empty.
  std::vector<double> mean(Count channel) const;
  std::vector<double> peak(Count channel) const;
  std::vector<double> line(Count channel, Count index) const;

 private:
  struct Line {
    std::vector<double> sums;  // Of powers, for each channel and column.
    double frames = 0;

    void add(const Line& other);
  };

  void halve_lines();
  std::vector<double> in_columns(const std::vector<double>& bins) const;
  std::vector<double> levels(const std::vector<double>& powers, Count channel, double frames) const;

  Spectra spectra_;
  const Count columns_;
  std::optional<Timestamp> start_;
  SampleIndex first_sample_ = 0;
  Count samples_a_line_ = 0;
  std::vector<Line> lines_;
  std::vector<double> sums_;  // These two are of powers, for each channel and bin.
  std::vector<double> peaks_;
  double frames_ = 0;
};

}  // namespace spectrad
