// Files of small frames, each with a header that says whose samples it has, and of what time. The
// frames of one time make a set. A set that lacks a frame is a gap, or is flagged.
#pragma once

#include <functional>

#include "daemon/formats/sample_file.hpp"
#include "daemon/formats/stored_file.hpp"

namespace spectrad {

// The outer level of VLBI's samples of 2 bits, in units of the inner one.
constexpr double vlbi_high_level = 3.316505;

// Every source has as many channels, interleaved and with their low bits first.
struct FrameShape {
  SampleLayout layout;  // Of one frame.
  Count samples = 1;
  Count sources = 1;

  Count frame_bytes() const { return layout.bytes_of(samples); }
  SampleLayout set_layout() const;  // A set is never taken apart where it need not be.

  // Puts a frame's payload in its place, in a set that began as zeros.
  void place(Count source, std::span<const std::byte> payload, std::byte* set) const;
  // The same, for a set whose channels are all interleaved.
  void interleave(Count source, std::span<const std::byte> payload, std::byte* set) const;
};

struct StoredFrame {
  Count set = 0;  // Counted from any time.
  Count source = 0;
  Count offset = 0;  // Of its payload.
};

// Gives the file its layout, its segments and its joints. Throws Refusal.
void describe_frames(const StoredFile& stored, std::vector<StoredFrame> frames,
                     const FrameShape& shape,
                     const std::function<std::optional<Timestamp>(Count set)>& time_of,
                     bool flags_missing, SampleFile& file);

// The frames that a second has at that rate. Throws Refusal unless they are a whole number.
Count frames_in_a_second(double sample_rate, const FrameShape& shape);

}  // namespace spectrad
