// The second half of `ResultOrder`: once the work for the first queued delivery is done, it gives
// that delivery its values, looks for events in it, and passes it to the outputs and to the derived
// ring that the product feeds.
#include <algorithm>
#include <utility>

#include "daemon/engine/result_order.hpp"

namespace spectrad {
namespace {

std::vector<MarkedRow> rows_of(const ProductPlan& product, const Parts& parts, Count result) {
  std::vector<MarkedRow> rows;
  for (const auto& part : parts) {
    const JobLayout layout(product, part->job, part->channels);
    const Count channels = product.result_channels(part->channels);
    for (Count row = result * channels; row < (result + 1) * channels; ++row) {
      rows.push_back({part->output.get() + layout.results + row * product.result_bytes(),
                      part->output.get() + layout.marks + row * product.mark_bytes()});
    }
  }
  return rows;
}

// The products that users see and that miss whatever this one does, with itself.
Count products_affected(const StreamPlan& stream, ProductPlace place) {
  Count count = is_internal(stream.product(place).name) ? 0 : 1;
  if (const std::optional<Count> ring = stream.ring_fed_by(place)) {
    for (Count product = 0; product < std::ssize(stream.rings[*ring].products); ++product)
      count += products_affected(stream, {*ring, product});
  }
  return count;
}

}  // namespace

bool ResultOrder::Queued::has_failed() const {
  return std::ranges::count(parts, Part::State::failed, &Part::state) > 0;
}

std::optional<ResultOrder::Outgoing> ResultOrder::next_delivery(Instant now) {
  if (!unmodelled_.empty()) tally_.last_unmodelled[std::exchange(unmodelled_, "")] = now;
  // Events that are queued with none in them stand for those that a break will end.
  for (; !queued_.empty() && std::holds_alternative<Events>(queued_.front().delivery);
       queued_.pop_front()) {
    auto& [next_sample, events] = std::get<Events>(queued_.front().delivery);
    next_sample = loans_.lent_until({ring_index_, queued_.front().product});
    if (events.empty()) events = find_events(queued_.front());
    if (!events.empty()) break;
  }
  const auto awaited = [](const auto& part) { return part->state == Part::State::awaited; };
  if (queued_.empty() || std::ranges::any_of(queued_.front().parts, awaited)) return std::nullopt;

  Queued queued = std::move(queued_.front());
  queued_.pop_front();
  heap_bytes_ -= queued.heap_bytes;
  if (std::holds_alternative<Results>(queued.delivery)) complete_results(queued, now);
  if (auto* end = std::get_if<SegmentEnd>(&queued.delivery);
      end != nullptr && !queued.parts.empty())
    end->non_finite_samples += queued.parts.front()->non_finite_samples;
  if (const Gap* gap = std::get_if<Gap>(&queued.delivery);
      gap != nullptr && queued.onward == Onward::nothing) {
    tally_.last_failure = now;
    tally_.failed_samples += gap->samples;
  }
  const bool restarts = std::holds_alternative<Change>(queued.delivery) && queued.revision;
  if (restarts)
    start_finder(queued.product, queued.revision->plan.product({ring_index_, queued.product}));
  pass_on(queued, now);
  const ProductPlace place{ring_index_, queued.product};
  const Loans::Ticket ticket =
      loans_.lend(place, end_of(queued.delivery), queued.parts, queued.heap_bytes, now);
  // Events cover no samples of their own. If their results counted as delivered without them, a
  // sender would not send those samples again after a crash. An end holds nothing back, since a
  // reader may leave once it has the last result.
  if (std::holds_alternative<Events>(queued.delivery)) loans_.tie_to_previous(ticket);
  return Outgoing{place, ticket, std::move(queued.delivery), restarts ? queued.revision : nullptr,
                  std::move(queued.parts)};
}

// Gives the results their values, or turns them into a gap. Their events are queued to come next.
void ResultOrder::complete_results(Queued& queued, Instant now) {
  if (std::vector<Event> events = find_events(queued); !events.empty()) {
    const auto bytes = static_cast<Count>(events.size() * sizeof(Event));
    heap_bytes_ += bytes;
    queued_.push_front({queued.product, Events{0, std::move(events)}, {}, bytes});
  }
  auto& results = std::get<Results>(queued.delivery);
  if (queued.has_failed()) {
    tally_.last_failure = now;
    tally_.failed_samples +=
        results.samples * products_affected(stream_, {ring_index_, queued.product});
    queued.delivery = results.as_gap(GapCause::failed);
    return;
  }
  attach_payload(results, queued);
  results.rule = queued.revision->plan.product({ring_index_, queued.product}).event_rule;
  const auto& description = queued.revision->product({ring_index_, queued.product}).description;
  results.is_uneven = description && description->aligned_seconds;
  if (is_internal(plan_.products[queued.product].name)) return;
  tally_.results += results.count;
  if (queued.arrived) tally_.latencies.add(now - *queued.arrived);
}

// Each part has all the results for some channels, and a payload has all the channels of each
// result.
void ResultOrder::attach_payload(Results& results, const Queued& queued) const {
  const ProductPlan& product = plan_.products[queued.product];
  if (product.in_slabs()) {
    results.payload = slabbed_.at(queued.product).payload(queued.parts);
    return;
  }
  const Count together = queued.parts.size() == 1 ? results.count : 1;
  for (Count result = 0; result < results.count; result += together) {
    for (const auto& part : queued.parts) {
      const JobLayout layout(product, part->job, part->channels);
      const auto attach = [&](Payload& payload, Count offset, Count row_bytes) {
        const Count bytes = product.result_channels(part->channels) * row_bytes;
        payload.emplace_back(part->output.get() + offset + result * bytes, together * bytes);
      };
      attach(results.payload, layout.results, product.result_bytes());
      if (product.weights) attach(results.weights, layout.weights, product.weight_bytes());
    }
  }
}

std::vector<Event> ResultOrder::find_events(const Queued& queued) {
  if (!finders_.contains(queued.product)) return {};
  EventFinder& finder = *finders_.at(queued.product);
  const ProductPlan& product = plan_.products[queued.product];
  const auto* results = std::get_if<Results>(&queued.delivery);
  std::vector<Event> events;
  if (results != nullptr && !queued.has_failed()) {
    for (Count result = 0; result < results->count; ++result) {
      const Results one = results->part({result, 1}, stream_.input().sample_rate);
      finder.take(*queued.revision->plan.product({ring_index_, queued.product}).event_rule,
                  {{one.first_sample, one.samples},
                   one.dating,
                   one.frames,
                   rows_of(product, queued.parts, result)},
                  events);
    }
  } else {
    finder.end_all(events);
  }
  tally_.events[product.name] = finder.next_id();
  for (const Event& event : events) tally_.whole_events += event.has_ended && !event.joined ? 1 : 0;
  return events;
}

void ResultOrder::pass_on(const Queued& queued, Instant now) {
  const auto feed = feeds_.find(queued.product);
  if (feed == feeds_.end() || queued.onward == Onward::nothing) return;
  DerivedRing& ring = *feed->second;
  std::visit(Overloaded{[&](const Results& results) {
                          if (queued.onward == Onward::left_out)
                            return ring.leave_out(results.first_sample);
                          ring.take(results, std::make_shared<Parts>(queued.parts), queued.anchor,
                                    queued.overhang, queued.arrived.value_or(now));
                        },
                        [&](const SegmentEnd& end) {
                          ring.take(end, queued.onward == Onward::interruption);
                        },
                        [&](const Change& change) {
                          if (queued.revision) ring.close(change.next_sample);
                          ring.expect_from(change.next_sample);
                        },
                        [&](const Gap& gap) { ring.take(gap); }, [](const Events& /*events*/) {}},
             queued.delivery);
}

}  // namespace spectrad
