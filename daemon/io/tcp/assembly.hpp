// Puts the pieces of a framed stream together in its ring, from any number of connections: repeats
// are trimmed, gaps and ends take effect in their places, and a hole is in the end given up.
//
// A connection reads straight into the ring between `claim` and `fill`, outside the lock. No other
// may claim the same samples meanwhile, and no gap passes over them, so they cannot be used and
// their place given to later ones while a thread is still writing there.
#pragma once

#include <map>
#include <set>

#include "daemon/io/framing.hpp"
#include "daemon/io/input.hpp"

namespace spectrad {

class Assembly {
 public:
  // A connection's place in the stream.
  struct Cursor {
    Range samples;                      // What is still to come of its piece.
    Count partial = 0;                  // Bytes that have come of the first granule of those.
    Count claimed = 0;                  // Samples from there on that it is writing.
    Count repeated = 0;                 // In all its pieces.
    std::optional<std::string> sender;  // None until it has spoken.
    Range dropped;                      // Its samples that became a gap for want of room.
  };

  struct Claim {
    std::span<std::byte> room;
    Count unwanted_bytes = 0;  // Instead: so many are to be read and thrown away.

    bool must_wait() const { return room.empty() && unwanted_bytes == 0; }
  };

  // Both run under the lock. `changed` says that a waiting connection may go on, or an ack is due.
  struct Hooks {
    std::function<void()> changed;
    std::function<void(const std::string&)> warn;
  };

  // A hole is given up when so many calls of `inspect` in a row have found it unchanged. Counting
  // them, and not the time, keeps a pause of the machine from making a gap.
  static constexpr int inspections_per_timeout = 10;

  Assembly(const InputConfig& config, Ring& ring, InputActivity& activity, Hooks hooks);

  void begin();  // From where the ring stands.

  void join(Cursor& cursor);
  void leave(Cursor& cursor);

  // False if it has to be offered again later. Throws Refusal if another sender has the stream.
  bool accept(Cursor& cursor, const framing::Header& header);

  // Every claim that need not wait is followed at once by a `fill`, if only of no bytes.
  Claim claim(Cursor& cursor);
  void fill(Cursor& cursor, Count bytes);

  bool has_hole() const;
  void inspect();
  std::string problem() const;  // Empty unless a hole has held the stream up for some seconds.

  Ring& ring() { return ring_; }

  // Ends or interrupts the segment, and takes nothing more. False while a connection is writing.
  bool close(bool interrupts = false);

  framing::Ack ack() const;
  const std::set<std::vector<Count>>& frame_shapes() const { return config_.frame_shapes; }

 private:
  // Ranges that do not touch: from each first sample to its end.
  using Ranges = std::map<SampleIndex, SampleIndex>;

  void take_over(Cursor& cursor, const framing::Header& header);
  void note(Cursor& cursor, const framing::Header& header);
  bool crowded() const;
  bool drops(Cursor& cursor);
  void count_trimmed(const Cursor& cursor, Count bytes);
  SampleIndex next_written(SampleIndex from) const;
  std::optional<SampleIndex> end_of_hole() const;
  void settle();
  bool settle_once();
  Dating dating();

  const InputConfig config_;
  const SampleLayout layout_;
  Ring& ring_;
  InputActivity& activity_;
  const Hooks hooks_;
  const std::string run_;

  mutable std::mutex mutex_;
  std::set<const Cursor*> cursors_;
  SampleIndex began_at_ = 0;
  SampleIndex head_ = 0;
  Ranges arrived_;
  Ranges missing_;
  std::set<SampleIndex> ends_;
  std::map<SampleIndex, Timestamp> times_;
  std::optional<std::string> sender_;
  bool untouched_ = true;
  bool in_segment_ = false;
  bool dropping_ = false;
  bool closed_ = false;
  int inspections_ = 0;
  std::optional<Instant> hole_since_;  // It has not changed since then.
};

}  // namespace spectrad
