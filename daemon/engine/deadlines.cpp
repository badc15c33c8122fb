#include "daemon/engine/deadlines.hpp"

#include <algorithm>
#include <array>

namespace spectrad {

void Deadlines::learn(const TaskShape& shape, Duration took, Instant now) {
  constexpr double fading = 0.99;
  // Many products can be combined in endless ways, so the kind that was seen longest ago gives way.
  constexpr std::size_t most_kinds = 16384;
  if (kinds_.size() > most_kinds) {
    kinds_.erase(std::ranges::min_element(
        kinds_, {}, [](const auto& entry) { return entry.second.pace.measured_at(); }));
  }
  History& history = kinds_[{shape.stream, shape.kind}];
  history.pace.add(took, shape.points, now);
  history.slowest = std::max<Seconds>(history.slowest * fading, took);
}

Seconds Deadlines::allowed(const TaskShape& shape, Count deaths) const {
  const Seconds for_points = first_task_per_point * static_cast<double>(shape.points);
  const Seconds unknown = first_task + for_points;
  // A user's kernel may never return, and holds up other streams until it is condemned. So it gets
  // the full time only at its last try.
  constexpr std::array user_growth{1, 1, 2, 4};
  const bool is_hurried = shape.may_hold_up_others && deaths < std::ssize(user_growth);
  const int growth = is_hurried ? user_growth.at(deaths) : 1 << deaths;
  const auto found = kinds_.find({shape.stream, shape.kind});
  if (found == kinds_.end()) return is_hurried ? growth * floor + for_points / 4 : unknown;
  const History& history = found->second;
  // A pace that was measured on tiny tasks is mostly overhead, and says little of a large one.
  const Seconds by_pace = std::min(margin * history.pace.expect(shape.points), unknown);
  return std::max({floor, by_pace, margin * history.slowest}) * growth;
}

std::optional<Seconds> Deadlines::usual(const TaskShape& shape) const {
  const auto found = kinds_.find({shape.stream, shape.kind});
  if (found == kinds_.end()) return std::nullopt;
  return found->second.pace.expect(shape.points);
}

}  // namespace spectrad
