// A stream's samples a second, which may be unknown.
#pragma once

#include <optional>

namespace spectrad {

// In arithmetic an unknown rate counts as 1, so times are then in samples and frequencies in cycles
// a sample. A rate of 1 that is known, as of a sensor that is read once a second, is a rate like
// any other. So ask `is_known`, and never compare with 1.
class SampleRate {
 public:
  SampleRate() = default;
  SampleRate(double hertz) : hertz_(hertz), is_known_(true) {}
  SampleRate(std::optional<double> hertz)
      : hertz_(hertz.value_or(1)), is_known_(hertz.has_value()) {}

  bool is_known() const { return is_known_; }
  double value() const { return hertz_; }
  operator double() const { return hertz_; }

  bool operator==(const SampleRate&) const = default;
  bool operator==(int) const = delete;

 private:
  double hertz_ = 1;
  bool is_known_ = false;
};

}  // namespace spectrad
