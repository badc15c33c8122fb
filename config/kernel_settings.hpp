// Reads the options of a `kernel` stage.
#pragma once

#include <filesystem>

#include "pipeline/base/setting.hpp"
#include "pipeline/graph/stage.hpp"

namespace spectrad {

Stage read_kernel(const Keys& options, const std::filesystem::path& folder);

}  // namespace spectrad
