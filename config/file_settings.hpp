// What an input's files say of themselves, as the settings that the user has left out.
#pragma once

#include "config/config.hpp"

namespace spectrad {

struct FileFacts {
  Setting input;  // With the files' values for its missing keys.
  std::optional<FileSource> source;
  std::vector<Count> shape;  // As SampleFile has them.
  Count frame_axes = 0;
  std::vector<std::string> warnings;
  std::string origins;  // As InputConfig has them.

  // The product's frame, or else the files'. Throws Refusal for one that would cut across an array.
  Setting frame_of(const Keys& product) const;
};

// For an input of any kind. Only one with `file` gains anything. `as_stored` is for a caller that
// passes the bytes on, and so wants the numbers as the files have them.
FileFacts consult_files(const Setting& input, const std::filesystem::path& folder,
                        bool as_stored = false);

// The files that an input's `file` names, and how its other keys have them read.
FileSource read_file_source(const Keys& input, const std::filesystem::path& folder, bool as_stored);

}  // namespace spectrad
