// The settings of the input `file`. The files' headers and names supply what the user leaves out.
#pragma once

#include "config/input_settings.hpp"
#include "daemon/formats/file_options.hpp"
#include "daemon/io/playback.hpp"

namespace spectrad {

struct FileSource final : Comparable<FileSource, InputSource> {
  std::vector<std::filesystem::path> paths;
  FileOptions options;
  bool repeat = false;
  bool keeps_own_time = true;  // True if a file's own time counts before `start_time`.

  Playlist open_files() const;  // Throws Refusal.

  std::unique_ptr<Input> open(const InputContext& context) const override;
  std::string terms() const override { return "file raw"; }
  std::vector<std::filesystem::path> pipes() const override;
  bool operator==(const FileSource&) const = default;
};

InputKind file_input_kind();

// In the following, `as_stored` is for a caller that passes the bytes on, and so wants the numbers
// as the files have them, without any calibration. Both throw Refusal.

// Reads only the keys that say which files to read and how. It opens none.
FileSource read_file_source(const InputReader& reader, bool as_stored);

// Reads the whole input, with the files' headers.
InputConfig read_file_input(InputReader& reader, bool as_stored);

}  // namespace spectrad
