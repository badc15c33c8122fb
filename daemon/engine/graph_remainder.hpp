// What a stream's products leave behind when its input is interrupted, for a restart or a new ring.
//
// The input's ring passes on its samples (see `Remainder`). But the results in a derived ring
// cannot be made again, since their samples are gone. So a product with consumers is carried: it
// passes on the results that they have not read, and the sum of the one that it is working on.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/engine/revision.hpp"
#include "daemon/engine/timeline.hpp"

namespace spectrad {

struct CarriedProduct {
  // Its unfinished result.
  SampleIndex first_sample = 0;
  Count frames = 0;
  SampleIndex next_frame = 0;  // Where the frame after those begins.
  std::vector<double> sum;     // Empty without frames, or if their work has failed.

  // Its earlier results that a consumer's frames have yet to read. They end at `first_sample`.
  std::vector<EvenRun> unread;
  std::vector<std::byte> unread_bytes;
  std::map<std::string, Count> consumers;  // How many of them lie before each one's next frame.
};

struct GraphRemainder {
  std::map<std::string, CarriedProduct> carried;
  // Each product's readers have been given all before this sample. If it goes on later than that,
  // they are told of a gap.
  std::map<std::string, SampleIndex> next_results;
  std::map<std::string, ProductVersions> versions;
};

}  // namespace spectrad
