// Files of VDIF, as VLBI stations record it: frames of several threads, in any order.
#pragma once

#include "daemon/formats/file_format.hpp"

namespace spectrad {

FileKind vdif_kind();

}  // namespace spectrad
