// The reader of each kind of file. A Refusal or a warning of theirs is put after the file's name.
#pragma once

#include "config/files/sample_file.hpp"
#include "config/files/stored_file.hpp"

namespace spectrad {

SampleFile open_raw(const std::filesystem::path& path, const FileOptions& options);
SampleFile open_sigmf_pair(const std::filesystem::path& path, const FileOptions& options);
SampleFile open_sigmf_archive(const std::filesystem::path& path, const FileOptions& options);
SampleFile open_wav(const std::filesystem::path& path, const FileOptions& options);
SampleFile open_npy(const std::filesystem::path& path, const FileOptions& options);
SampleFile open_tiff(const std::filesystem::path& path, const FileOptions& options);
SampleFile open_dada(const std::filesystem::path& path, const FileOptions& options);
SampleFile open_mrc(const std::filesystem::path& path, const FileOptions& options);

// The usual extension of the kind whose header a file begins with. Empty for none.
std::string extension_by_content(std::string_view beginning);
constexpr Count telling_bytes = 12;

}  // namespace spectrad
