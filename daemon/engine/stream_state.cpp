#include "daemon/engine/stream_state.hpp"

namespace spectrad {

void StreamState::part(const RingPlan& next, const Kept& kept) {
  parted = true;
  if (const std::optional<Ending> ending = cutter.part(next, kept)) order.add(*ending);
}

void StreamState::succeed(StreamState& earlier, const Kept& kept) {
  const bool same_ring = &ring == &earlier.ring;
  order.succeed(earlier.order, same_ring ? kept : Kept{});
  if (same_ring) {
    cutter.succeed(earlier.cutter, kept);
  } else {
    ring.count_on_from(earlier.ring);
    ring.resume(earlier.ring.remainder());
    ring.skip_to_granule();
  }
  cutter.close_at(std::nullopt);
}

}  // namespace spectrad
