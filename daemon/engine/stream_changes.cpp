// How a `StreamState` passes to the next plan in a reload, and to the next process in a restart.
#include <algorithm>

#include "daemon/engine/stream_state.hpp"

namespace spectrad {
namespace {

std::map<std::string, SampleIndex> by_name(const StreamPlan& plan,
                                           const StreamState::Samples& samples) {
  std::map<std::string, SampleIndex> named;
  for (std::size_t ring = 0; ring < samples.size(); ++ring) {
    for (std::size_t product = 0; product < samples[ring].size(); ++product) {
      const std::string& name = plan.rings[ring].products[product].name;
      if (!is_internal(name)) named[name] = samples[ring][product];
    }
  }
  return named;
}

// False if the product's next frame is not the one that its sum is waiting for.
bool resume_result(RingState& state, Count product, const CarriedProduct& carried) {
  if (!state.cutter.has_position()) return false;
  ProductCursor& cursor = state.cutter.cursor(product);
  if (cursor.next_result_sample(state.cutter.timeline()) != carried.next_frame) return false;
  cursor.continue_result(carried.first_sample, carried.frames);
  state.order.restore_sum(product, carried.sum);
  return true;
}

}  // namespace

std::optional<Count> ring_after(const StreamPlan& from, Count ring, const StreamPlan& to,
                                const Kept& kept) {
  const std::optional<ProductPlace>& feed = from.rings[ring].feed;
  if (!feed) return 0;
  const std::string& source = from.product(*feed).name;
  const std::optional<ProductPlace> place = to.find(source);
  return place && kept.contains(source) ? to.ring_fed_by(*place) : std::nullopt;
}

void StreamState::carry_only(const std::optional<Kept>& kept) {
  for (const RingPlan& ring : plan_.rings) {
    if (!ring.feed) continue;
    rings_[ring.feed->ring].cutter.set_carried(
        ring.feed->product, !kept || kept->contains(plan_.product(*ring.feed).name));
  }
}

// A ring parts only when the rings before it are at rest, since until then more may come to it.
bool StreamState::part(const StreamPlan& next, const Kept& kept, bool is_patient) {
  for (Count index = 0; index < std::ssize(rings_); ++index) {
    if (index == parted_) {
      if (!part_ring(index, next, kept, is_patient)) return false;
      ++parted_;
    }
    if (!rings_[index].at_rest()) return false;
  }
  return true;
}

bool StreamState::part_ring(Count index, const StreamPlan& next, const Kept& kept,
                            bool is_patient) {
  RingState& state = rings_[index];
  if (const std::optional<ProductPlace>& feed = state.plan.feed) {
    if (!ring_after(plan_, index, next, kept)) {
      state.derived->close(next_results()[feed->ring][feed->product]);
      state.drain();
      return state.is_empty();
    }
    state.derived->commit();
    const bool changes = std::ranges::any_of(
        state.plan.products, [&](const ProductPlan& one) { return !kept.contains(one.name); });
    state.cutter.close_at(far_away);
    if (changes && is_patient && state.cutter.has_more()) return false;
  }
  if (const std::optional<Ending> ending = state.cutter.part(next, kept)) state.order.add(*ending);
  return true;
}

void StreamState::succeed(StreamState& earlier, const Kept& kept) {
  accounts_.loans.succeed(earlier.accounts_.loans);
  accounts_.tally = earlier.accounts_.tally;
  for (const RingPlan& ring : plan_.rings) {
    for (const ProductPlan& product : ring.products)
      accounts_.tally.range_faults.try_emplace(shown_name(product.name));
  }
  if (&input() == &earlier.input()) {
    take_over_rings(earlier, kept);
  } else {
    input().count_on_from(earlier.input());
    input().resume(earlier.input().remainder());
    input().skip_to_granule();
    resume(earlier.remainder(), kept);
  }
  input_cutter().close_at(std::nullopt);
}

void StreamState::take_over_rings(StreamState& earlier, const Kept& kept) {
  const auto expected = by_name(earlier.plan_, earlier.next_results());
  std::vector<std::pair<ResultOrder*, ResultOrder*>> continued;
  for (Count index = 0; index < std::ssize(earlier.rings_); ++index) {
    const std::optional<Count> successor = ring_after(earlier.plan_, index, plan_, kept);
    if (!successor) continue;
    RingState& from = earlier.rings_[index];
    RingState& to = rings_[*successor];
    const bool in_segment = from.cutter.has_position() && !from.cutter.interrupted();
    continued.emplace_back(&to.order, &from.order);
    to.cutter.succeed(from.cutter, kept);
    if (to.derived) {
      to.derived->succeed(*from.derived, in_segment ? to.cutter.next_frame_start() : 0);
    } else if (in_segment) {
      to.ring.release(to.cutter.keep_position(std::get<Segment>(to.ring.front().value())));
    }
  }
  take_up(earlier.versions().products, kept);
  for (const auto& [to, from] : continued) to->succeed(*from, kept);
  tell_missed(expected, false);
}

// A product that goes on has the revisions that it had. Any other begins with the one that holds
// for its first frame, and has no change to tell of.
void StreamState::take_up(const std::map<std::string, ProductVersions>& versions,
                          const Kept& kept) {
  const Samples starts = next_results();
  for (Count ring = 0; ring < std::ssize(rings_); ++ring) {
    RingState& state = rings_[ring];
    for (Count product = 0; product < std::ssize(state.plan.products); ++product) {
      const std::string& name = state.plan.products[product].name;
      ProductCursor& cursor = state.cutter.cursor(product);
      const bool goes_on = kept.contains(name) && versions.contains(name);
      if (goes_on) cursor.take_up(versions.at(name));
      while (!goes_on && cursor.move_on(starts[ring][product])) {
      }
      const RevisionPointer revision = revisions_.find(cursor.revision().version);
      told_of_[ring][product] = revision;
      state.order.start_finder(product, revision->plan.product({ring, product}));
    }
  }
}

// A product can go on later than its readers expect: after a reload that gives it another source,
// or after a restart that cannot use what it has left.
void StreamState::tell_missed(const std::map<std::string, SampleIndex>& expected, bool has_failed) {
  const Samples starts = next_results();
  for (const auto& [name, first] : expected) {
    const std::optional<ProductPlace> place = plan_.find(name);
    if (!place) continue;
    const SampleIndex start = starts[place->ring][place->product];
    if (start <= first) continue;
    rings_[place->ring].order.add_missed(
        place->product, has_failed ? Delivery(Gap{first, start - first, GapCause::failed})
                                   : Delivery(SegmentEnd{start, start - first}));
  }
}

GraphRemainder StreamState::remainder() {
  GraphRemainder left{.next_results = by_name(plan_, next_results()),
                      .versions = versions().products};
  for (const RingState& state : rings_) {
    const std::optional<ProductPlace>& feed = state.plan.feed;
    if (feed && state.cutter.interrupted() && rings_[feed->ring].at_rest())
      left.carried[plan_.product(*feed).name] = carried(*feed);
  }
  return left;
}

CarriedProduct StreamState::carried(ProductPlace place) {
  RingState& source = rings_[place.ring];
  const ProductCursor& cursor = source.cutter.cursor(place.product);
  const Timeline& timeline = source.cutter.timeline();
  CarriedProduct left{cursor.next_result_sample(timeline), cursor.open_frames(),
                      timeline.sample_at(cursor.next_start())};
  if (left.frames > 0) left.sum = source.order.sum_of(place.product);

  RingState& fed = rings_[plan_.ring_fed_by(place).value()];
  const Count first = fed.cutter.next_frame_start();
  left.unread = fed.cutter.timeline().runs_from(first);
  left.unread_bytes = fed.ring.remainder().bytes;
  for (Count product = 0; product < std::ssize(fed.plan.products); ++product) {
    left.consumers[fed.plan.products[product].name] =
        (fed.cutter.cursor(product).next_start() - first) / fed.plan.layout.granule_samples();
  }
  return left;
}

void StreamState::resume(const GraphRemainder& remainder, const Kept& same) {
  std::map<std::string, const CarriedProduct*> going_on;
  for (RingState& state : rings_) {
    if (state.plan.feed) {
      const auto source = going_on.find(plan_.product(*state.plan.feed).name);
      if (source == going_on.end() || !resume_ring(state, *source->second)) continue;
    }
    for (Count product = 0; product < std::ssize(state.plan.products); ++product) {
      const auto left = remainder.carried.find(state.plan.products[product].name);
      if (left != remainder.carried.end() && same.contains(left->first) &&
          resume_result(state, product, left->second)) {
        going_on[left->first] = &left->second;
      }
    }
  }
  for (const auto& [name, first] : remainder.next_results) {
    if (plan_.find(name)) input().take_back_delivered(first);
  }
  take_up(remainder.versions, same);
  tell_missed(remainder.next_results, true);
}

// False if the results are not of the size that the ring holds.
bool StreamState::resume_ring(RingState& state, const CarriedProduct& source) {
  const SampleLayout& layout = state.plan.layout;
  Count results = 0;
  for (const EvenRun& run : source.unread) results += run.granules;
  if (results * layout.granule_bytes() != std::ssize(source.unread_bytes)) return false;
  std::vector<Count> starts;
  for (const ProductPlan& product : state.plan.products) {
    const auto consumer = source.consumers.find(product.name);
    const Count before = consumer != source.consumers.end() ? consumer->second : 0;
    starts.push_back(std::clamp<Count>(before, 0, results) * layout.granule_samples());
  }
  const SampleIndex first =
      source.unread.empty() ? source.first_sample : source.unread.front().first_sample;
  state.cutter.resume(
      state.derived->resume(input_cutter().timeline().anchor(), first, source.unread,
                            source.unread_bytes, std::ranges::min(starts)),
      starts);
  return true;
}

}  // namespace spectrad
