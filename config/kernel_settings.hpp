// Reads the options of a `kernel` stage.
#pragma once

#include <filesystem>

#include "config/setting.hpp"
#include "pipeline/plan/stage.hpp"

namespace spectrad {

Stage read_kernel(const Keys& options, const std::filesystem::path& folder);

}  // namespace spectrad
