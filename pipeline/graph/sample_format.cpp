#include "pipeline/graph/sample_format.hpp"

#include <algorithm>
#include <cmath>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

std::vector<SampleFormat> all_formats() {
  std::vector<SampleFormat> formats;
  for (const bool complex : {true, false}) {
    for (int index = 0; index <= static_cast<int>(Scalar::u12); ++index) {
      const SampleFormat little{static_cast<Scalar>(index), complex, false};
      if (!little.is_packed()) formats.push_back(little);
      if (little.scalar_bits() != 8) formats.push_back({little.scalar, complex, true});
    }
  }
  return formats;
}

}  // namespace

std::optional<Scalar> find_integer(Count bits, bool is_signed) {
  for (const SampleFormat& format : all_formats()) {
    if (format.scalar_bits() == bits && !format.floating() &&
        is_unsigned(format.scalar) != is_signed)
      return format.scalar;
  }
  return std::nullopt;
}

Count SampleFormat::scalar_bytes() const {
  if (is_packed()) throw std::logic_error(name() + " has no size in bytes");
  return scalar_bits() / 8;
}

std::string SampleFormat::name() const {
  const char kind = floating() ? 'f' : is_unsigned(scalar) ? 'u' : 'i';
  std::string result = std::string{complex ? 'c' : 'r', kind} + std::to_string(scalar_bits());
  if (scalar_bits() >= 16) result += big_endian ? "_be" : "_le";
  return result;
}

std::string SampleFormat::full_name() const {
  return is_packed() && !big_endian ? name() + " low" : name();
}

double SampleFormat::midpoint() const {
  return is_unsigned(scalar) ? full_scale() : 0;
}

double SampleFormat::full_scale() const {
  if (floating()) return 1;
  return std::ldexp(1, bits_of(scalar) - 1) - (is_unsigned(scalar) ? 0.5 : 0);
}

std::optional<SampleFormat> find_sample_format(std::string_view name, std::string_view bit_order) {
  std::string wanted = lower_case(name);
  const bool is_alias = wanted.size() > 1 && wanted[1] == 's';
  if (is_alias) wanted[1] = 'i';
  for (SampleFormat format : all_formats()) {
    if (format.name() != wanted && format.name() != wanted + "_le") continue;
    if (!format.is_packed()) return format;
    // Other programs use names such as cs12 for their own ways of packing, which may be either.
    if (is_alias || (bit_order != "high" && bit_order != "low")) break;
    format.big_endian = bit_order == "high";
    return format;
  }
  return std::nullopt;
}

std::vector<std::string> sample_format_names() {
  std::vector<std::string> names;
  for (const SampleFormat& format : all_formats()) names.push_back(format.name());
  return names;
}

StoredSizes stored_sizes(const SampleFormat& format, const std::vector<double>& levels) {
  // An unsigned integer is centred on a half.
  if (levels.empty()) return {0.5, std::exp2(format.scalar_bits())};
  StoredSizes sizes;
  for (const double level : levels) {
    const double size = std::abs(level);
    if (size > 0 && (sizes.least == 0 || size < sizes.least)) sizes.least = size;
    sizes.most = std::max(sizes.most, size);
  }
  return sizes;
}

std::string SampleLayout::granule_name() const {
  const Count runs = granule_samples() / planar;
  const std::string one = planar > 1 ? "planar round" : "sample";
  return runs == 1 ? one : "group of " + std::to_string(runs) + " packed " + one + "s";
}

}  // namespace spectrad
