// Writes a product's results to a file, on a thread of its own, since a disk can block.
#pragma once

#include "daemon/output/output.hpp"

namespace spectrad {

std::unique_ptr<Output> write_to_file(const FileTarget& target, const Description& description);

}  // namespace spectrad
