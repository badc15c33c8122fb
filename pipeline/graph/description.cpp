#include "pipeline/graph/description.hpp"

namespace spectrad {

std::string Description::dtype() const {
  if (integer_bytes > 0) return integer_bytes == 1 ? "|i1" : "<i2";
  if (precision == Precision::single) return complex ? "<c8" : "<f4";
  return complex ? "<c16" : "<f8";
}

std::vector<Count> Description::shape() const {
  std::vector<Count> sizes{channels};
  for (const Axis& axis : axes) sizes.push_back(axis.size);
  return sizes;
}

Axis Description::last_axis_of(Count channel) const {
  Axis axis = axes.empty() ? Axis{"value", "", 1} : axes.back();
  const double offset = axis.unit == "Hz" ? frequency_of_channel(channel_axes, channel) : 0;
  for (double& value : axis.values) value += offset;
  for (auto& [low, high] : axis.edges) std::tie(low, high) = std::pair(low + offset, high + offset);
  if (axis.is_even()) axis.start += offset;
  return axis;
}

Count Description::values() const {
  Count count = channels;
  for (const Axis& axis : axes) count *= axis.size;
  return count;
}

Description Description::of_weights() const {
  Description weights = *this;
  weights.complex = weights.has_weights = false;
  weights.unit = "";
  weights.integer_bytes = 0;
  return weights;
}

Count Description::result_bytes() const {
  Count bytes = (integer_bytes > 0 ? integer_bytes : real_bytes(precision)) * (complex ? 2 : 1);
  for (const Count size : shape()) bytes *= size;
  return bytes;
}

}  // namespace spectrad
