// Reads a stream's `input`.
#pragma once

#include "config/file_settings.hpp"
#include "config/signal_settings.hpp"

namespace spectrad {

Keys input_keys(const Setting& input);
const Setting& source_of(const Keys& input);
InputConfig read_input(const FileFacts& files, const std::filesystem::path& folder);

}  // namespace spectrad
