// Removes the part of a row, or of a line of notes, that a killed daemon has left at a file's end.
// The kernel ends a write between two pages when a fatal signal comes, so no writer can avoid that.
#pragma once

#include <filesystem>

#include "daemon/formats/output_format.hpp"

namespace spectrad {

// For a file that nobody is writing. Returns the bytes that it has cut off. The files keep their
// times. Throws std::system_error.
Count repair_file(const std::filesystem::path& path, const OutputFormat& format);

}  // namespace spectrad
