// Reads a product's real spectra in the order of their frequencies, whatever order its bins have.
#pragma once

#include "daemon/formats/output_format.hpp"
#include "pipeline/graph/description.hpp"

namespace spectrad {

// For `OutputFormat::lacks`. `Spectra` can read only a product that passes the first.
std::optional<std::string> lacks_real_spectra(const Description& description);
std::optional<std::string> lacks_decibels(const Description& description);

class Spectra {
 public:
  enum class Order { rising, falling };

  Spectra(Description description, Order order);

  const Description& description() const { return description_; }
  const Axis& axis() const { return axis_; }  // As they are read, so without a roll.

  // One result, channel after channel. It lasts until the next is read.
  std::span<const float> read(const Rows& results, Count index);

  // True if the largest value of the result last read is a double that no float can stand for.
  bool left_range() const;

 private:
  Description description_;
  Axis axis_;
  double largest_ = 0;  // Of the last result, if it has doubles.
  std::vector<float> values_;
};

}  // namespace spectrad
