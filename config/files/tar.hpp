// Where the files of a POSIX tar archive lie, so that they can be read in place.
#pragma once

#include <map>

#include "config/files/stored_file.hpp"

namespace spectrad {

std::map<std::string, Range> list_tar(const StoredFile& archive);

}  // namespace spectrad
