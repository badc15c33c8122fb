// Reads `watchdog`.
#pragma once

#include <filesystem>

#include "pipeline/base/options.hpp"
#include "pipeline/graph/supervision.hpp"

namespace spectrad {

const OptionTable& watchdog_options();

// Throws Refusal.
WatchdogSettings read_watchdog(const Setting& setting, const std::filesystem::path& folder);

}  // namespace spectrad
