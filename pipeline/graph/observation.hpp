// What a telescope looks at, for the files that say so.
#pragma once

#include <optional>
#include <string>

namespace spectrad {

struct Observation {
  std::string source;
  std::optional<double> ra;  // These two are J2000, in degrees.
  std::optional<double> dec;
  std::string telescope;

  bool operator==(const Observation&) const = default;
};

}  // namespace spectrad
