// The body of /metrics. docs/reference/monitoring.md lists them.
#pragma once

#include "daemon/service/health.hpp"

namespace spectrad {

std::string to_metrics(const Health& health);

}  // namespace spectrad
