// Reads the .npy file of a `multiply` or `subtract` stage.
#pragma once

#include <filesystem>

#include "pipeline/graph/stage.hpp"

namespace spectrad {

// Throws Refusal with the reason alone.
stage::Table read_npy_table(const std::filesystem::path& path);

}  // namespace spectrad
