// Raw samples from a file, a pipe or the standard input.
#pragma once

#include <filesystem>
#include <memory>

#include "daemon/input/recording.hpp"

namespace spectrad {

// "-" is the standard input. Throws Refusal for what cannot be opened, or is not bare samples.
std::shared_ptr<Recording> open_raw_file(const std::filesystem::path& path);

}  // namespace spectrad
