// The latest messages of a TCP output, which it keeps for readers that resume after a break.
#pragma once

#include "daemon/io/backlog.hpp"

namespace spectrad {

class History {
 public:
  Count limit_bytes = 0;

  // `lent` is the packet that readers are being sent, if that is another than `copy`. The copy is
  // kept for at least as long as that lives.
  void add(PacketPointer copy, const PacketPointer& lent);
  void trim();

  std::optional<SampleIndex> next_sample() const { return next_sample_; }

  // All that came after the results and gaps that end by that sample. It begins with a gap if some
  // of those are gone. Without a sample, it is all that has ever come.
  std::vector<PacketPointer> since(std::optional<SampleIndex> sample) const;

 private:
  struct Kept {
    PacketPointer packet;
    std::weak_ptr<Packet> lent;
  };

  std::deque<Kept> kept_;
  Count bytes_ = 0;
  std::optional<SampleIndex> next_sample_;  // After the last results or gap.
  Range forgotten_;                         // From the first sample that it was ever given.
};

}  // namespace spectrad
