// An input that plays recordings on a thread of its own, each as one segment.
#pragma once

#include "daemon/input/input.hpp"
#include "daemon/input/recording.hpp"

namespace spectrad {

struct Playlist {
  std::vector<std::shared_ptr<Recording>> recordings;
  bool repeat = false;
  std::size_t next = 0;  // The one that is being played.
};

std::unique_ptr<Input> play(const std::string& stream, const InputConfig& config, Ring& ring,
                            Playlist playlist);

}  // namespace spectrad
