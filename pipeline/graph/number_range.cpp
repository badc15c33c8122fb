#include "pipeline/graph/number_range.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace spectrad {
namespace {

constexpr const char* double_advice = ", or double precision";

// True if the precision holds that size with all of its digits.
bool fits(double size, Precision precision) {
  if (size == 0) return true;
  if (precision == Precision::dual) return std::isnormal(size);
  return size >= std::numeric_limits<float>::min() && size <= std::numeric_limits<float>::max();
}

}  // namespace

std::optional<std::string> warn_of_constant(double size, Precision precision, std::string_view what,
                                            std::string_view remedy) {
  if (fits(size, precision)) return std::nullopt;
  const bool is_single = precision == Precision::single;
  return fmt::format("{}, {:.3g}, is too {} for {} precision, so results may be {}; use {}{}", what,
                     size, size < 1 ? "small" : "large", is_single ? "single" : "double",
                     size < 1 ? "0 or inexact" : "infinite or NaN", remedy,
                     is_single ? double_advice : "");
}

// Devices scale samples that a float cannot hold in double precision, whatever the product's is.
std::optional<std::string> warn_of_scale(const InputSignal& signal, Precision precision) {
  const Scalar scalar = signal.layout.format.scalar;
  const bool is_wide = scalar == Scalar::f64 || scalar == Scalar::i32 || scalar == Scalar::u32;
  for (Count channel = 0; channel < std::ssize(signal.scale); ++channel) {
    const double gain = std::abs(signal.gain(channel));
    if (is_wide && fits(gain, Precision::dual)) continue;
    if (auto warning = warn_of_constant(gain, precision, "the factor that scale gives the samples",
                                        "a scale nearer to 1")) {
      return warning;
    }
  }
  return std::nullopt;
}

std::vector<std::string> range_warnings(const RangeFaults& faults, const RangeFaults& earlier,
                                        Precision precision) {
  return faults.warnings(earlier, precision == Precision::single ? double_advice : "");
}

Precision lowest_precision(const RingPlan& stream) {
  return std::ranges::count(stream.products, Precision::single, &ProductPlan::precision) > 0
             ? Precision::single
             : Precision::dual;
}

}  // namespace spectrad
