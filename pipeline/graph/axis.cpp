#include "pipeline/graph/axis.hpp"

namespace spectrad {

Axis Axis::at(std::span<const Count> places) const {
  // Where a place lies once the roll is undone.
  const auto sorted = [this](Count place) { return (place + size - roll) % size; };
  const Count stride = places.size() > 1 ? sorted(places[1]) - sorted(places[0]) : 1;
  bool stays_even = is_even() && stride != 0;
  std::vector<double> coordinates;
  for (const Count place : places) {
    stays_even &= sorted(place) == sorted(places[0]) + stride * std::ssize(coordinates);
    coordinates.push_back(value(place));
  }
  Axis some = stays_even ? Axis{name, unit, std::ssize(places), coordinates.front(),
                                step * static_cast<double>(stride)}
                         : uneven(name, unit, std::move(coordinates));
  for (const Count place : labels.empty() ? std::span<const Count>() : places)
    some.labels.push_back(labels[place]);
  for (const Count place : edges.empty() ? std::span<const Count>() : places)
    some.edges.push_back(edges[place]);
  return some;
}

double frequency_of_channel(std::span<const Axis> channel_axes, Count channel) {
  double frequency = 0;
  for (std::size_t index = channel_axes.size(); index-- > 0; channel /= channel_axes[index].size) {
    const Axis& axis = channel_axes[index];
    if (axis.unit == "Hz") frequency += axis.value(channel % axis.size);
  }
  return frequency;
}

}  // namespace spectrad
