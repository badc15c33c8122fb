// Reads `watchdog`.
#pragma once

#include <filesystem>

#include "pipeline/base/setting.hpp"
#include "pipeline/graph/supervision.hpp"

namespace spectrad {

WatchdogSettings read_watchdog(const Setting& setting, const std::filesystem::path& folder);

}  // namespace spectrad
