// Reads the .npy file that an option of a stage names.
#pragma once

#include <filesystem>

#include "pipeline/graph/table.hpp"

namespace spectrad {

// Throws Refusal with the reason alone.
Array read_npy_table(const std::filesystem::path& path);

}  // namespace spectrad
