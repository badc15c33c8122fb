// Reads a stream's `input`.
#pragma once

#include "config/config.hpp"

namespace spectrad {

Keys input_keys(const Setting& input);
InputConfig read_input(const Keys& keys, const std::filesystem::path& folder);

}  // namespace spectrad
