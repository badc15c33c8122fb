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

  // The product's frame, or else the files'. Throws Refusal for one that would cut across an array.
  Setting frame_of(const Keys& product) const;
};

// For an input of any kind. Only one with `file` gains anything.
FileFacts consult_files(const Setting& input, const std::filesystem::path& folder);

}  // namespace spectrad
