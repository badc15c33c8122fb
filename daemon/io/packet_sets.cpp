#include "daemon/io/packet_sets.hpp"

#include <algorithm>

namespace spectrad {

std::vector<Count> PacketSet::lacking_sources(const SetShape& shape) const {
  if (bytes == shape.bytes()) return {};
  std::vector<Count> arrived(shape.sources);
  for (const auto& [offset, fragment] : fragments)
    arrived[offset / shape.source_bytes] += std::ssize(fragment.payload);
  std::vector<Count> lacking;
  for (Count source = 0; source < shape.sources; ++source) {
    if (arrived[source] < shape.source_bytes) lacking.push_back(source);
  }
  return lacking;
}

SetAssembler::Fate SetAssembler::add(Fragment fragment, Instant arrived) {
  const Count position = fragment.position;
  const Count distance = position - latest_.value_or(position);
  if (std::abs(distance) > farthest_ || distance % shape_.samples != 0) return Fate::stray;
  if (position < next_.value_or(position)) return Fate::late;
  latest_ = std::max(position, latest_.value_or(position));
  const auto [found, is_new] = sets_.try_emplace(position, PacketSet{position});
  if (is_new) arrivals_.emplace_back(arrived, position);

  std::map<Count, Fragment>& fragments = found->second.fragments;
  const Count bytes = std::ssize(fragment.payload);
  const auto after = fragments.lower_bound(fragment.offset + bytes);
  if (after != fragments.begin()) {
    const Fragment& before = std::prev(after)->second;
    if (before.offset + std::ssize(before.payload) > fragment.offset) return Fate::repeated;
  }
  found->second.bytes += bytes;
  held_bytes_ += bytes + fragment_overhead;
  const Count offset = fragment.offset;
  fragments.emplace_hint(after, offset, std::move(fragment));
  return Fate::kept;
}

std::optional<PacketSet> SetAssembler::take(Instant overdue) {
  for (; !arrivals_.empty() &&
         (arrivals_.front().first < overdue || arrivals_.front().second < next_);
       arrivals_.pop_front()) {
    overdue_until_ = std::max(overdue_until_, arrivals_.front().second);
  }
  if (sets_.empty()) return std::nullopt;
  const auto& [position, first] = *sets_.begin();
  const bool is_ready =
      first.bytes == shape_.bytes() && (position == next_ || position == overdue_until_);
  if (!is_ready && position >= overdue_until_ && overdue != never && held_bytes_ <= most_bytes_)
    return std::nullopt;
  next_ = position + shape_.samples;
  held_bytes_ -= first.bytes + std::ssize(first.fragments) * fragment_overhead;
  return std::move(sets_.extract(sets_.begin()).mapped());
}

void SetAssembler::copy_to_own_memory() {
  for (auto& [position, set] : sets_) {
    for (auto& [offset, fragment] : set.fragments) {
      if (fragment.memory.get() == fragment.payload.data() && fragment.memory.use_count() == 1)
        continue;
      const auto copy = std::make_shared<std::vector<std::byte>>(fragment.payload.begin(),
                                                                 fragment.payload.end());
      fragment.payload = *copy;
      fragment.memory = std::shared_ptr<const void>(copy, copy->data());
    }
  }
}

}  // namespace spectrad
