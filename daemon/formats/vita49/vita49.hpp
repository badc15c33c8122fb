// Files of VITA 49 packets, end to end.
#pragma once

#include "daemon/formats/file_format.hpp"

namespace spectrad {

FileKind vita49_kind();

}  // namespace spectrad
