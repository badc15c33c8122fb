#include "pipeline/graph/description.hpp"

namespace spectrad {

double Axis::value(Count index) const {
  return start + step * static_cast<double>((index + size - roll) % size);
}

std::string Description::dtype() const {
  if (precision == Precision::single) return complex ? "<c8" : "<f4";
  return complex ? "<c16" : "<f8";
}

std::vector<Count> Description::shape() const {
  std::vector<Count> sizes{channels};
  for (const Axis& axis : axes) sizes.push_back(axis.size);
  return sizes;
}

Count Description::result_bytes() const {
  Count bytes = real_bytes(precision) * (complex ? 2 : 1);
  for (const Count size : shape()) bytes *= size;
  return bytes;
}

}  // namespace spectrad
