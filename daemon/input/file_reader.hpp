// Raw samples from a file, a pipe or the standard input.
#pragma once

#include <filesystem>
#include <memory>

#include "daemon/input/recording.hpp"

namespace spectrad {

// None unless its name shows that it has a header.
std::optional<std::string> why_not_raw(const std::filesystem::path& path);

// "-" is the standard input. Throws Refusal for what cannot be opened, or is not bare samples.
std::shared_ptr<Recording> open_raw_file(const std::filesystem::path& path);

}  // namespace spectrad
