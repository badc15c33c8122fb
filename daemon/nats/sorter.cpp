#include "daemon/nats/sorter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace spectrad::nats {
namespace {

constexpr Count most_held_bytes = GiB;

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
  std::string bytes;
  while (!series.held.empty()) {
    const auto is_whole = [](const auto& entry) {
      return entry.second.bytes == entry.first.second;
    };
    const Count number = series.held.begin()->first.first;
    const auto end = series.held.lower_bound({number + 1, 0});
    const auto whole = std::find_if(series.held.begin(), end, is_whole);
    const bool is_due = whole != end && number <= std::max(series.next, label.place.floor);
    const bool is_full = series.held_bytes > most_held_bytes && end != series.held.end();
    if (!is_due && number >= label.place.floor && !is_full) break;
    if (whole != end) give(series, whole->second, bytes);
    series.next = number + 1;
    for (auto entry = series.held.begin(); entry != end; entry = series.held.erase(entry)) {
      for (const auto& [offset, kept] : entry->second.parts) series.held_bytes -= std::ssize(kept);
    }
  }
  series.next = std::max(series.next, label.place.floor);
  return bytes;
}

void Sorter::give(Series& series, const Held& held, std::string& bytes) {
  const Range samples = held.place.samples;
  const bool goes_on = std::exchange(series.source, held.place.source) == held.place.source;
  if (goes_on && samples.first < series.next_sample) return;
  if (goes_on && samples.first > series.next_sample) {
    bytes += fmt::format(R"({{"type":"gap","first_sample":{},"samples":{},"cause":"slow_reader"}})"
                         "\n",
                         series.next_sample, samples.first - series.next_sample);
  }
  series.next_sample = samples.end();
  const std::size_t start = bytes.size();
  while (bytes.size() - start < static_cast<std::size_t>(held.bytes))
    bytes += held.parts.at(static_cast<Count>(bytes.size() - start));
  const std::string description = bytes.substr(start, bytes.find('\n', start) + 1 - start);
  if (std::exchange(description_, description) == description)
    bytes.erase(start, description.size());
}

}  // namespace spectrad::nats
