// Stretches of a file, read as if they lay end to end.
#pragma once

#include "daemon/formats/stored_file.hpp"

namespace spectrad {

StoredFile joined(const StoredFile& file, std::vector<Range> stretches);

}  // namespace spectrad
