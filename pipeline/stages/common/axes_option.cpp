#include "pipeline/stages/common/axes_option.hpp"

#include <cctype>
#include <cmath>

#include "pipeline/base/values.hpp"

namespace spectrad {

Option axes_option(std::string_view help) {
  return {"axes", value_type::list_of(value_type::text(), "axes, by number or by name"), "", help};
}

AxisName as_axis(const Setting& setting) {
  if (setting.kind == Setting::Kind::text && !setting.text.empty() &&
      std::isalpha(static_cast<unsigned char>(setting.text.front())) != 0) {
    return setting.text;
  }
  if (std::abs(as_number(setting)) > 100)
    setting.expected("an axis, counted from 0 (the size is the product's frame)");
  return as_integer(setting, -100, 100);
}

AxisNames read_axes(const Options& options) {
  const Setting* list = options.find("axes");
  if (list == nullptr) return {};
  if (list->items().empty()) list->expected("one axis or more");
  AxisNames axes;
  for (const Setting& axis : list->items()) axes.push_back(as_axis(axis));
  return axes;
}

}  // namespace spectrad
