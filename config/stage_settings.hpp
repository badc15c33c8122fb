// Reads a product's `stages`.
#pragma once

#include <filesystem>

#include "pipeline/base/setting.hpp"
#include "pipeline/graph/stage.hpp"

namespace spectrad {

std::vector<Stage> read_stages(const Setting& list, const std::filesystem::path& folder);

// Of an item that `read_stages` has accepted.
std::string stage_name(const Setting& item);

}  // namespace spectrad
