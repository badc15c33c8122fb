// A result's values one by one, for the outputs that give them as text.
#pragma once

#include <algorithm>
#include <span>

#include "pipeline/graph/description.hpp"

namespace spectrad {

// The shortest text that reads back as the same number. It is empty for a NaN or an infinity.
std::string real_as_text(const Description& description, std::span<const std::byte> result,
                         Count index);
double real_of(const Description& description, std::span<const std::byte> result, Count index);

// Where a value stands: for each axis, its name and the name of the place along it. The first is
// "channel", and complex values have a last one, "part". `index` counts reals.
using ValuePlace = std::vector<std::pair<std::string, std::string>>;
ValuePlace place_of_real(const Description& description, Count index);

inline Count reals_in(const Description& description) {
  return description.values() * (description.complex ? 2 : 1);
}

inline bool has_frequency_axis(const Description& description) {
  return std::ranges::count(description.axes, "frequency", &Axis::name) > 0;
}

// For `OutputFormat::lacks`: the words if a result has more than so many reals.
std::optional<std::string> lacks_few_values(const Description& description, Count most);

}  // namespace spectrad
