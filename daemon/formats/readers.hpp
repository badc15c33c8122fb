// The reader of each kind of file. A Refusal or a warning of theirs is put after the file's name.
#pragma once

#include "daemon/formats/sample_file.hpp"
#include "daemon/formats/stored_file.hpp"

namespace spectrad {

using FileReader = SampleFile(const StoredFile& stored, const FileOptions& options);

FileReader open_raw, open_compressed, open_sigmf_pair, open_sigmf_archive, open_wav, open_sound,
    open_npy, open_tiff, open_dada, open_mrc, open_sdriq;

// Bare samples from a named pipe, a device or "-".
SampleFile open_pipe(const std::filesystem::path& path, const FileOptions& options);

// True if a .sigmf-meta beside the file names it as its core:dataset.
bool is_sigmf_dataset(const std::filesystem::path& path);

// These add what the name, or a file beside it, says of a recording and its header does not.
void read_recorder_name(const std::filesystem::path& path, SampleFile& file);
void read_portapack_side_file(const std::filesystem::path& path, SampleFile& file);
void read_gnuradio_header(const std::filesystem::path& path, SampleFile& file);
void read_format_extension(const std::filesystem::path& path, SampleFile& file);

// For a recording of two real channels that a radio program has written.
inline constexpr const char* likely_iq =
    "a radio wrote it, so its two channels are likely I and Q; iq takes them so";

}  // namespace spectrad
