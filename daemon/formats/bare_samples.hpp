// Samples with no header of their own. Their format and tuning come from the file's name, from a
// file beside it, or from the user.
#pragma once

#include "daemon/formats/sample_file.hpp"
#include "daemon/formats/stored_file.hpp"

namespace spectrad {

// Reads a file that no format has recognised.
SampleFile open_raw(const StoredFile& stored, const FileOptions& options);

// Reads a named pipe, a device or "-".
SampleFile open_pipe(const std::filesystem::path& path, const FileOptions& options);

// These add to `file` what its name says and its header does not.
void read_recorder_name(const std::filesystem::path& path, SampleFile& file);
void read_format_extension(const std::filesystem::path& path, SampleFile& file);

// The warning for a recording of two real channels that a radio program has written.
inline constexpr const char* likely_iq =
    "a radio wrote it, so its two channels are likely I and Q; to read them as one complex "
    "channel, give --iq or iq: true";

}  // namespace spectrad
