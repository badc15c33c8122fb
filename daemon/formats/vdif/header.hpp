// The header of a VDIF frame.
#pragma once

#include <string_view>

#include "daemon/formats/frame_sets.hpp"

namespace spectrad {

struct VdifHeader {
  static constexpr Count most_bytes = 32;

  explicit VdifHeader(std::string_view bytes);  // What is beyond their end reads as 0.

  // True if the two frames can be of one stream.
  bool has_layout_of(const VdifHeader& other) const;

  FrameShape shape() const;  // With one source. Throws Refusal.
  Timestamp second() const;  // In UTC.

  bool is_invalid;
  Count header_bytes;
  Count seconds;  // Since the epoch, with leap seconds.
  Count epoch;    // In half years since 2000.
  Count number;   // Within the second.
  Count channels;
  Count frame_bytes;  // With the header.
  bool complex;
  Count bits;
  Count thread;
  Count station;
  std::optional<double> sample_rate;
};

std::vector<double> vdif_levels(Count bits);

}  // namespace spectrad
