#include "daemon/io/tcp/history.hpp"

#include <algorithm>

namespace spectrad {

void History::add(PacketPointer copy, const PacketPointer& lent) {
  if (copy->covered) {
    if (!next_sample_) forgotten_.first = copy->covered->first;
    next_sample_ = copy->covered->end();
  }
  bytes_ += copy->bytes;
  kept_.push_back({std::move(copy), lent});
  trim();
}

void History::trim() {
  for (; bytes_ > limit_bytes && kept_.front().lent.expired(); kept_.pop_front()) {
    const Packet& oldest = *kept_.front().packet;
    bytes_ -= oldest.bytes;
    if (oldest.covered) forgotten_.count = oldest.covered->end() - forgotten_.first;
  }
}

std::vector<PacketPointer> History::since(std::optional<SampleIndex> sample) const {
  const SampleIndex first = sample.value_or(forgotten_.first);
  std::vector<PacketPointer> packets;
  if (first < forgotten_.end())
    packets.push_back(Packet::telling({first, forgotten_.end() - first, GapCause::slow_reader}));
  const auto had = std::find_if(kept_.rbegin(), kept_.rend(), [first](const Kept& each) {
    return each.packet->covered && each.packet->covered->end() <= first;
  });
  for (auto each = had.base(); each != kept_.end(); ++each) packets.push_back(each->packet);
  return packets;
}

}  // namespace spectrad
