#include "daemon/engine/stream_state.hpp"

#include <algorithm>

namespace spectrad {

namespace {

// Past so many, a product on a derived ring may hear only of the last of several changes upstream.
constexpr std::size_t many_revisions = 512;

}  // namespace

StreamState::StreamState(std::span<const RevisionPointer> revisions, Ring& input,
                         std::span<const RingMemory> memories, Count first_number)
    : first_(revisions.front()),
      plan_(first_->plan),
      revisions_(revisions),
      accounts_{Loans(plan_)} {
  for (Count index = 0; index < std::ssize(plan_.rings); ++index) {
    const RingState& state = rings_.emplace_back(plan_, index, first_number + index, input,
                                                 memories[index], revisions_, accounts_);
    told_of_.emplace_back(state.plan.products.size(), first_);
    if (const std::optional<ProductPlace>& feed = state.plan.feed)
      rings_[feed->ring].order.feed(feed->product, *state.derived);
  }
  carry_only(std::nullopt);
}

Duration StreamState::lag() const {
  Duration most{};
  for (const RingState& state : rings_) {
    if (!state.plan.products.empty()) most = std::max(most, state.ring.lag());
  }
  return most;
}

std::vector<std::string> StreamState::switched_off() const {
  std::vector<std::string> names;
  for (const RingState& state : rings_) {
    for (Count product = 0; product < std::ssize(state.plan.products); ++product) {
      if (!state.is_switched_off(product)) continue;
      const std::string name = shown_name(state.plan.products[product].name);
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  return names;
}

// A ring comes after the one that feeds it, so one pass takes results as far as they can go.
bool StreamState::deliver(Instant now, std::vector<ResultOrder::Outgoing>& outgoing) {
  bool has_fed = false;
  for (RingState& state : rings_) {
    if (state.derived && state.derived->commit()) has_fed = true;
    while (auto item = state.order.next_delivery(now)) {
      if (item->restarts_with)
        told_of_[item->place.ring][item->place.product] = item->restarts_with;
      // A product that is idle on a derived ring may be able to move on now.
      if (rings_.size() > 1 && std::holds_alternative<Change>(item->delivery)) has_fed = true;
      outgoing.push_back(std::move(*item));
    }
  }
  return has_fed;
}

void StreamState::hand_back(Loans::Ticket ticket) {
  accounts_.loans.hand_back(ticket);
  // A stream that is forwarded by now has no product to tell how far it has got.
  if (const std::optional<SampleIndex> end = accounts_.loans.delivered())
    input().mark_delivered(*end);
}

bool StreamState::is_empty() const {
  return std::ranges::all_of(rings_, &RingState::is_empty);
}

StreamState::Samples StreamState::next_results() {
  Samples starts;
  for (RingState& state : rings_) {
    // The head is read first, since the input may open a segment meanwhile.
    const std::optional<ProductPlace>& feed = state.plan.feed;
    const SampleIndex head = feed ? starts[feed->ring][feed->product] : state.ring.next_sample();
    const std::optional<Ring::Record> record = state.ring.front();
    const bool has_position = state.cutter.has_position();
    std::vector<SampleIndex>& own =
        starts.emplace_back(state.plan.products.size(), record ? first_sample_of(*record) : head);
    for (Count product = 0; has_position && product < std::ssize(own); ++product)
      own[product] = state.cutter.cursor(product).next_result_sample(state.cutter.timeline());
  }
  return starts;
}

StreamVersions StreamState::versions() {
  const Count last = revisions_.all().back()->version;
  const bool are_many = revisions_.all().size() > many_revisions;
  revisions_.forget_if([&](const RevisionPointer& revision) {
    return revision->version != last && is_needless(*revision, are_many);
  });
  StreamVersions versions{input().next_sample(),
                          {revisions_.all().begin(), revisions_.all().end()}};
  for (const RingState& state : rings_) {
    for (Count product = 0; product < std::ssize(state.plan.products); ++product)
      versions.products[state.plan.products[product].name] =
          state.cutter.cursor(product).versions();
  }
  return versions;
}

// A product on a derived ring can be hours behind, if its source averages for so long. It need not
// stop at each revision that has changed only what it is given.
bool StreamState::is_needless(const Revision& revision, bool are_many) const {
  for (Count ring = 0; ring < std::ssize(rings_); ++ring) {
    for (Count product = 0; product < std::ssize(plan_.rings[ring].products); ++product) {
      const auto [frame, result] = rings_[ring].cutter.cursor(product).versions();
      if (revision.version == frame || revision.version == result) return false;
      if (revision.version < frame) continue;
      const Revision::Product& then = revision.product({ring, product});
      const bool matters = std::max(then.replanned_in, then.restarted_in) == revision.version ||
                           (then.changed_in == revision.version && !are_many);
      if (ring == 0 || matters) return false;
    }
  }
  return true;
}

StreamVersions StreamState::hold() {
  StreamVersions held = versions();
  revisions_.hold_at(held.next_sample);
  input_cutter().close_at(held.next_sample);
  return held;
}

void StreamState::revise(Count kept, std::span<const RevisionPointer> later) {
  revisions_.replace(kept, later);
  input_cutter().close_at(std::nullopt);
}

}  // namespace spectrad
