// Compressed files and archives, read through libarchive. Nothing is unpacked to the disk. All of
// this throws Refusal.
#pragma once

#include <map>

#include "daemon/formats/stored_file.hpp"

namespace spectrad {

// The content of a gzip, bzip2, xz, LZMA, zstd or LZ4 file, whose path lacks the last extension.
// This goes through all of the file once, to learn the size.
StoredFile decompress(const StoredFile& file);

// The regular files of a tar or zip archive, by name.
std::map<std::string, StoredFile> list_archive(const StoredFile& file);

}  // namespace spectrad
