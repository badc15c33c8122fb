// Files that some recorders write beside their bare samples, to say what those are.
#pragma once

#include "daemon/formats/sample_file.hpp"

namespace spectrad {

// `path` is that of the samples. These add to `file` what the side file says, if there is one.
void read_portapack_side_file(const std::filesystem::path& path, SampleFile& file);
void read_gnuradio_header(const std::filesystem::path& path, SampleFile& file);

// True if the bytes begin with a header of GNU Radio's File Meta Sink.
bool is_gnuradio_meta(std::string_view beginning);

}  // namespace spectrad
