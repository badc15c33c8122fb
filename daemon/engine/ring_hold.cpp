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

// The caller has the lock.
std::optional<Segment> Ring::Hold::held_from(SampleIndex first) const {
  const SampleLayout& layout = ring_.layout_;
  const auto rest_of = [&](const Segment& segment) -> std::optional<Segment> {
    const Count unheld =
        round_up(std::max<Count>(0, *place_ - segment.position), layout.granule_bytes());
    const Count skipped = std::max(
        layout.samples_in(unheld),
        round_down(std::max<Count>(0, first - segment.first_sample), layout.granule_samples()));
    if (skipped >= segment.samples) return std::nullopt;
    return Segment{segment.first_sample + skipped, segment.samples - skipped,
                   segment.position + layout.bytes_of(skipped),
                   segment.dating.after(skipped, ring_.sample_rate_)};
  };
  for (const Segment& segment : ring_.held_segments_) {
    if (auto rest = rest_of(segment)) return rest;
  }
  for (const Record& record : ring_.records_) {
    const auto* segment = std::get_if<Segment>(&record);
    if (auto rest = segment != nullptr ? rest_of(*segment) : std::nullopt) return rest;
  }
  return std::nullopt;
}

std::optional<Ring::Hold::Stretch> Ring::Hold::stretch_from(SampleIndex first) const {
  const std::scoped_lock lock(ring_.mutex_);
  const std::optional<Segment> held = held_from(first);
  if (!held) return std::nullopt;
  return Stretch{{held->first_sample, held->samples},
                 held->dating,
                 ring_.bytes_at(held->position, ring_.layout_.bytes_of(held->samples))};
}

void Ring::Hold::advance_to(SampleIndex first) {
  std::unique_lock lock(ring_.mutex_);
  const std::optional<Segment> held = held_from(first);
  const Count position = held ? held->position : ring_.head_position_;
  lock.unlock();
  advance(position);
}

void Ring::keep_for_holds(const Record& record) {
  if (const auto* segment = std::get_if<Segment>(&record)) held_segments_.push_back(*segment);
  while (!held_segments_.empty() &&
         (holds_.empty() ||
          held_segments_.front().position + layout_.bytes_of(held_segments_.front().samples) <=
              *holds_.begin()))
    held_segments_.pop_front();
}

Count Ring::oldest_position() const {
  return holds_.empty() ? released_position_ : std::min(released_position_, *holds_.begin());
}

}  // namespace spectrad
