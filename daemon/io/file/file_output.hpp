// Writes a product's results to a file, on a thread of its own, since a disk can block.
#pragma once

#include "daemon/io/file/file_target.hpp"
#include "daemon/io/file/folder_index.hpp"
#include "daemon/io/output.hpp"

namespace spectrad {

// Throws Refusal if the first file cannot be created, unless the cause may pass by itself. The
// output then begins with a problem, and tries again.
std::unique_ptr<Output> write_to_file(const FileTarget& target, const Description& description,
                                      std::shared_ptr<FolderIndex> folder);

}  // namespace spectrad
