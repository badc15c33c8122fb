// Reads `watchdog`.
#pragma once

#include <filesystem>

#include "config/setting.hpp"
#include "pipeline/plan/supervision.hpp"

namespace spectrad {

WatchdogSettings read_watchdog(const Setting& setting, const std::filesystem::path& folder);

}  // namespace spectrad
