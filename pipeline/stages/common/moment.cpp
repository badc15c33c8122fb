#include "pipeline/stages/common/moment.hpp"

#include <cmath>

#include "pipeline/base/limits.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {

ValueType moment_type() {
  return {
      "a sample, a time after sample 0 such as 1.5s, or a date and time such as "
      "2026-12-25T11:00:00Z",
      value_type::number().schema};
}

Moment as_moment(const Setting& setting) {
  if (const std::optional<Timestamp> time = Timestamp::parse(setting.text)) return {1, *time};
  if (setting.text.find(':') != std::string::npos) setting.expected(moment_type().description);
  if (is_duration(setting)) return {.seconds = as_seconds(setting)};
  if (const double number = as_number(setting); number != std::floor(number))
    setting.expected(moment_type().description);
  return {.sample = as_integer(setting, 0, limits::result_samples)};
}

}  // namespace spectrad
