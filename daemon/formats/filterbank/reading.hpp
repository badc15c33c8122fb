// Reads SIGPROC's files. A filterbank is a stream of spectra, and a time series one of samples.
#pragma once

#include "daemon/formats/file_format.hpp"

namespace spectrad {

FileKind sigproc_kind();

}  // namespace spectrad
