// One axis of an array, with the coordinates that label its places.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "pipeline/base/basics.hpp"

namespace spectrad {

// An even axis has the coordinates numpy.roll(start + step * arange(size), roll). An uneven one
// lists them in `values`, and its start, step and roll merely count its places.
struct Axis {
  std::string name;
  std::string unit;
  Count size = 0;
  double start = 0;
  double step = 1;
  Count roll = 0;
  std::vector<double> values;
  std::vector<std::string> labels;  // A name for each place, such as I, Q, U and V. May be empty.
  std::vector<std::pair<double, double>> edges;  // If its places are bands: low and high.
  std::vector<Axis> paired;  // If its places are all the pairs of channels: their axes.

  static Axis uneven(std::string name, std::string unit, std::vector<double> values) {
    return {std::move(name), std::move(unit), std::ssize(values), 0, 1, 0, std::move(values)};
  }

  // The axis that has only those places, in that order. It stays even if they are evenly spaced.
  Axis at(std::span<const Count> places) const;

  bool is_even() const { return values.empty(); }
  double value(Count index) const {
    if (!is_even()) return values[index];
    return start + step * static_cast<double>((index + size - roll) % size);
  }

  bool operator==(const Axis&) const = default;
};

// What a channel adds to the frequencies of the frame's axis: its coordinates that are in Hz.
double frequency_of_channel(std::span<const Axis> channel_axes, Count channel);

}  // namespace spectrad
