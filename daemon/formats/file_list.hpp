// The segments of a list of files, in the order in which they are played.
#pragma once

#include "daemon/formats/sample_file.hpp"

namespace spectrad {

// Only a few of the files are open at any time. The recordings share them, so together they are
// for one thread at a time. Throws Refusal.
std::vector<std::shared_ptr<Recording>> list_segments(
    const std::vector<std::filesystem::path>& paths, const FileOptions& options);

}  // namespace spectrad
