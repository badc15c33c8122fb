// Files of SPEAD packets, end to end, with the heaps of MeerKAT's digitisers.
#pragma once

#include "daemon/formats/file_format.hpp"

namespace spectrad {

FileKind spead_kind();

}  // namespace spectrad
