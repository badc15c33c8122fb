// What the user has said about how a file is to be read.
#pragma once

#include <optional>

#include "pipeline/base/timestamp.hpp"
#include "pipeline/graph/sample_format.hpp"

namespace spectrad {

struct FileOptions {
  bool iq = false;                // Pairs of real channels are I and Q.
  bool bare = false;              // Its bytes are samples, whatever they look like.
  Count skip_bytes = 0;           // A header of this length comes first, and then bare samples.
  std::optional<Count> capture;   // Of a file that has several, the only one that is wanted.
  std::optional<Count> channels;  // As the user has said, which decides the axes of an array.
  bool has_frequency = false;     // The user has said that, so the file's need not agree.
  bool as_stored = false;         // The stored numbers are wanted, without a zero or a calibration.
  bool flags_missing = false;     // What some channels have lost need not end a segment.

  // As the user has said them, for headers that do not.
  std::optional<double> sample_rate;
  std::optional<SampleFormat> format;
  std::optional<Timestamp> date;       // Roughly.
  std::optional<Timestamp> sync_time;  // From which timestamps count.

  bool operator==(const FileOptions&) const = default;
};

}  // namespace spectrad
