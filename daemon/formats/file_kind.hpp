// The kinds of output file, and the products that each can hold.
#pragma once

#include <filesystem>

#include "pipeline/graph/description.hpp"

namespace spectrad {

enum class FileKind { npy, filterbank, rtl_power, picture, events };

std::optional<FileKind> kind_of_output(const std::filesystem::path& path);

// A sentence that says why it cannot; none if it can.
std::optional<std::string> why_it_cannot_hold(FileKind kind, const Description& description);

}  // namespace spectrad
