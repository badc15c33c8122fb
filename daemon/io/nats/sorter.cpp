#include "daemon/io/nats/sorter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace spectrad::nats {
namespace {

constexpr Count most_held_bytes = GiB;
constexpr std::size_t most_sources = 1024;

}  // namespace

std::string Sorter::add(const ResultLabel& label, std::string_view part) {
  Series& series = series_[label.place.series];
  if (label.place.number >= series.next) {
    Held& held =
        series.held.try_emplace({label.place.number, label.bytes}, Held{label.place}).first->second;
    if (held.parts.try_emplace(label.offset, part).second) series.held_bytes += std::ssize(part);
    while (held.parts.contains(held.bytes) && !held.parts.at(held.bytes).empty())
      held.bytes += std::ssize(held.parts.at(held.bytes));
  }
  return raise_floor(label.place.series, label.place.floor);
}

bool Sorter::is_waiting() const {
  return std::ranges::any_of(series_, [](const auto& entry) { return !entry.second.held.empty(); });
}

std::string Sorter::raise_floor(const std::string& series_id, Count floor) {
  Series& series = series_[series_id];
  std::string bytes;
  while (!series.held.empty()) {
    const auto is_whole = [](const auto& entry) {
      return entry.second.bytes == entry.first.second;
    };
    const Count number = series.held.begin()->first.first;
    const auto end = series.held.lower_bound({number + 1, 0});
    const auto whole = std::find_if(series.held.begin(), end, is_whole);
    const bool is_due = whole != end && number <= std::max(series.next, floor);
    const bool is_full = series.held_bytes > most_held_bytes && end != series.held.end();
    if (!is_due && number >= floor && !is_full) break;
    if (whole != end) give(whole->second, bytes);
    series.next = number + 1;
    for (auto entry = series.held.begin(); entry != end; entry = series.held.erase(entry)) {
      for (const auto& [offset, kept] : entry->second.parts) series.held_bytes -= std::ssize(kept);
    }
  }
  series.next = std::max(series.next, floor);
  return bytes;
}

// A feeder that was reloaded goes on counting. Any other has begun anew, or is taking turns with
// the last, whose segment then gets no end but this one.
void Sorter::turn_to(const Place& place, std::string& bytes) {
  const SampleIndex first = place.samples.first;
  const SampleIndex next = source_.empty() ? first : next_samples_.at(source_);
  const bool goes_on = !next_samples_.contains(place.source) && first >= next;
  if (!goes_on) {
    bytes += fmt::format(R"({{"type":"end","next_sample":{},"unused_samples":0,"if_open":true}})"
                         "\n",
                         next);
  }
  if (next_samples_.size() >= most_sources) next_samples_.clear();
  next_samples_.try_emplace(source_ = place.source, goes_on ? next : 0);
}

void Sorter::give(const Held& held, std::string& bytes) {
  const Range samples = held.place.samples;
  const auto known = next_samples_.find(held.place.source);
  if (known != next_samples_.end() && samples.first < known->second) return;
  if (held.place.source != source_) turn_to(held.place, bytes);
  if (const SampleIndex next = std::exchange(next_samples_.at(source_), samples.end());
      samples.first > next) {
    bytes += fmt::format(R"({{"type":"gap","first_sample":{},"samples":{},"cause":"slow_reader"}})"
                         "\n",
                         next, samples.first - next);
  }
  const std::size_t start = bytes.size();
  while (bytes.size() - start < static_cast<std::size_t>(held.bytes))
    bytes += held.parts.at(static_cast<Count>(bytes.size() - start));
  const std::string description = bytes.substr(start, bytes.find('\n', start) + 1 - start);
  if (std::exchange(description_, description) == description)
    bytes.erase(start, description.size());
}

}  // namespace spectrad::nats
