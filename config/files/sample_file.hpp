// A file of samples, of any kind that can be read: what it says of itself, and its segments.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <vector>

#include "config/files/recording.hpp"
#include "pipeline/plan/sample_format.hpp"

namespace spectrad {

struct FileOptions {
  bool iq = false;                  // Pairs of real channels are I and Q.
  std::optional<Count> skip_bytes;  // With this, it is bare samples whatever its name.
  std::optional<Count> capture;     // Of a SigMF recording, the only one that is wanted.
  std::optional<Count> channels;    // As the user has said, which decides the axes of an array.
  bool has_frequency = false;       // The user has said that, so the file's need not agree.

  bool operator==(const FileOptions&) const = default;
};

struct SampleFile {
  void describe(const SampleLayout& layout);
  void describe(const std::string& key, double value);

  std::map<std::string, std::string> keys;  // Of an input, as a user would write them.
  std::vector<Count> shape;                 // Of one channel, if it is an array of several axes.
  Count frame_axes = 0;  // So many of the last are a frame. 0 if that is unclear.
  std::vector<std::shared_ptr<Recording>> segments;
  std::vector<std::string> warnings;
};

// "-" is the standard input. Throws Refusal, naming the file, for what cannot be read whole.
SampleFile open_sample_file(const std::filesystem::path& path, const FileOptions& options);

}  // namespace spectrad
