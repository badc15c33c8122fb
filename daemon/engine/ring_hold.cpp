// The holds of a `Ring`, and the oldest byte that they or the products still need.
#include <algorithm>
#include <utility>

#include "daemon/engine/ring.hpp"

namespace spectrad {

Ring::Hold::Hold(Ring& ring) : ring_(ring) {
  const std::scoped_lock lock(ring.mutex_);
  place_ = ring.holds_.insert(ring.oldest_position());
}

Ring::Hold::~Hold() {
  const std::scoped_lock lock(ring_.mutex_);
  ring_.holds_.erase(place_);
  ring_.offer_room();
}

void Ring::Hold::advance(Count position) {
  const std::scoped_lock lock(ring_.mutex_);
  if (position <= *place_) return;
  ring_.holds_.erase(std::exchange(place_, ring_.holds_.insert(position)));
  ring_.offer_room();
}

Count Ring::oldest_position() const {
  return holds_.empty() ? released_position_ : std::min(released_position_, *holds_.begin());
}

}  // namespace spectrad
