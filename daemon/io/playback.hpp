// An input that plays recordings on a thread of its own, each as one segment.
#pragma once

#include <deque>

#include "daemon/formats/recording.hpp"
#include "daemon/io/input.hpp"

namespace spectrad {

struct Playlist {
  std::vector<std::shared_ptr<Recording>> recordings;
  bool repeat = false;
  std::size_t next = 0;    // The one that is being played,
  bool has_begun = false;  // and whether it is under way.
  bool keeps_own_time = true;
  std::deque<Missing> missing;  // Still to come in that one, with the stream's indices.

  std::optional<Count> bytes() const;  // Of all, where that is known.
};

// `missing` and the gap before a recording. Throws Refusal if repeats bring that near an overflow.
Count add_gap(Count missing, const Recording& recording);

std::unique_ptr<Input> play(const std::string& stream, const InputConfig& config, Ring& ring,
                            Playlist playlist);

}  // namespace spectrad
