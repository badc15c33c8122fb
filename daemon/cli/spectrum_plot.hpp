// Draws spectra with a terminal's block characters.
#pragma once

#include <string>
#include <vector>

#include "pipeline/graph/description.hpp"

namespace spectrad {

// Values along an axis, in the order of its labels.
struct PlottedSpectrum {
  // For a frame of several axes, the largest over all but the last. Powers are shown in decibels.
  PlottedSpectrum(const Description& description, Count channel, const std::vector<double>& result);

  std::string describe_peak() const;

  Axis axis;
  std::string unit;
  std::vector<double> levels;
  Count non_finite = 0;
  Count peak_index = 0;  // In the result as it came.
};

class SpectrumPlot {
 public:
  // Each column shows the largest of its bins, so that a carrier of one bin is never hidden.
  std::vector<std::string> draw(const PlottedSpectrum& spectrum, int width, int height);

 private:
  // The scale widens at once and narrows slowly, so that it stands still.
  std::optional<std::pair<double, double>> scale_;
};

}  // namespace spectrad
