// The header of SIGPROC's files: filterbanks and time series.
#pragma once

#include <map>
#include <string>

#include "pipeline/graph/observation.hpp"

namespace spectrad {

struct SigprocHeader {
  // From the first bytes of a file. Throws Refusal.
  static SigprocHeader read(std::string_view beginning);

  // The keys for whatever the observation has, and SIGPROC's usual values for the rest.
  static SigprocHeader of(const Observation& observation);

  Observation observation() const;
  std::string bytes() const;

  std::map<std::string, double, std::less<>> numbers;
  std::string source;
  std::size_t size = 0;  // In bytes, if it was read.
};

}  // namespace spectrad
