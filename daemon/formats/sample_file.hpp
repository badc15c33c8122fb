// A file of samples, of any kind that can be read: what it says of itself, and its segments.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <vector>

#include "daemon/formats/file_options.hpp"
#include "daemon/formats/recording.hpp"
#include "pipeline/graph/observation.hpp"
#include "pipeline/graph/sample_format.hpp"

namespace spectrad {

// One end of a file, as a place in the longer recording that the file may be a part of.
struct Joint {
  std::string series;          // The parts of one recording have the same.
  std::optional<Count> index;  // Of the sample or byte, as the format counts.
  std::optional<Timestamp> time;
  bool counts_lost_samples = false;  // The index is the recorder's own, so a jump in it is a gap.
};

struct SampleFile {
  void describe(const SampleLayout& stated);
  void describe(const std::string& key, double value);

  // Sets a key that the header has left out. `origin` says where the value is from: "its name".
  void supplement(const std::string& key, const std::string& value, const std::string& origin);

  std::map<std::string, std::string> keys;  // Of an input, as a user would write them.
  std::vector<Count> shape;                 // Of one channel, if it is an array of several axes.
  Count frame_axes = 0;  // So many of the last are a frame. 0 if that is unclear.
  std::vector<std::shared_ptr<Recording>> segments;
  std::vector<std::string> warnings;
  std::string name_ambiguity;  // Why the tuning in its name is not used. Usually empty.

  Observation observation;

  // For channels that lie side by side in frequency. They have no such axis where the user gives
  // the channels or the centre, so these are kept apart from `keys`.
  std::map<std::string, std::string> subband_keys;
  void describe_subbands(const std::string& axes, double center_frequency, double width);

  std::string kind;                            // Its format's name, such as "WAV".
  std::map<std::string, std::string> origins;  // Of those keys that are not from its header.
  std::optional<SampleLayout> layout;          // As its header states it. None for bare samples.
  std::optional<double> rate;                  // Likewise.

  bool has_captures = false;  // Its kind has heeded `FileOptions::capture`.

  // True where headers are known to get the number type wrong, so that the user may correct it.
  bool type_is_open = false;

  Joint start;  // At its first sample.
  Joint end;    // After its last.
};

// "-" is the standard input. Throws Refusal, naming the file, for what cannot be read whole.
SampleFile open_sample_file(const std::filesystem::path& path, const FileOptions& options);

}  // namespace spectrad
