#include "daemon/live/past.hpp"

#include <algorithm>
#include <utility>

namespace spectrad {

void RowHistory::add(const Picture& peak, RowPlace place) {
  const Instant now = Clock::now();
  if (rows_.empty() || now - began_ >= period_) {
    if (std::ssize(rows_) == most_rows_) rows_.pop_front();
    rows_.emplace_back();
    began_ = now;
  }
  Row& row = rows_.back();
  place.follows_break = std::exchange(follows_break_, false) || row.place.follows_break;
  row.place = place;
  row.peak.raise_to(peak.shrunk({0, 1}, {0, peak.width}, 1, std::min(columns, peak.width)));
}

// A carrier's onset may be long past, so events that have ended are forgotten first.
void EventLog::add(const Event& event) {
  events_[event.id] = {++version_, event};
  if (events_.size() <= most_events) return;
  const auto ended = std::ranges::find_if(
      events_, [](const auto& entry) { return entry.second.second.has_ended; });
  events_.erase(ended != events_.end() ? ended : events_.begin());
}

std::vector<const Event*> EventLog::changed_since(Count version) const {
  std::vector<const Event*> changed;
  for (const auto& [id, entry] : events_) {
    if (entry.first > version) changed.push_back(&entry.second);
  }
  return changed;
}

}  // namespace spectrad
