#include "daemon/engine/ring_state.hpp"

#include <algorithm>
#include <utility>

namespace spectrad {
namespace {

// A product that loses so many tasks within this time is switched off. One that has never
// finished a task has no second chance.
constexpr std::size_t condemnations_to_switch_off = 3;
constexpr auto condemnation_memory = std::chrono::minutes(10);

}  // namespace

RingState::RingState(const StreamPlan& stream, Count index, Count number, Ring& input,
                     RingMemory memory, const Revisions& revisions, StreamAccounts& accounts)
    : plan(stream.rings[index]),
      derived(plan.feed ? std::make_unique<DerivedRing>(plan, memory.samples) : nullptr),
      ring(derived ? derived->ring() : input),
      cutter(stream, index, revisions, ring,
             [this] { return derived ? derived->idle_at() : ring.next_sample(); }),
      order(stream, index, ring, memory.slab_store, accounts),
      number_(number),
      records_(plan.products.size()) {}

void RingState::refill(const std::function<BlockCutter::Appetite()>& appetite) {
  const auto is_off = [this](const Work& work) {
    return std::ranges::any_of(work.task.jobs,
                               [this](const Job& job) { return fails(job.product); });
  };
  if (std::ranges::any_of(waiting, is_off)) {
    for (Work& work : std::exchange(waiting, {})) enqueue(std::move(work));
  }
  while (true) {
    if (given_up_) order.give_up_slabs();
    std::vector<Work> possible = order.merge_finished();
    for (Work& work : possible) enqueue(std::move(work));
    if (!possible.empty()) continue;  // If it has failed at once, more may be possible.
    const bool has_room = order.has_room() && (drains_ || order.outputs_have_room());
    if (!waiting.empty() || !(given_up_ || has_room)) return;
    const std::optional<Cut> cut =
        cutter.next(given_up_ ? BlockCutter::Appetite::full_blocks : appetite());
    if (!cut) return;
    for (Work& work : order.add(*cut)) enqueue(std::move(work));
  }
}

void RingState::enqueue(Work work) {
  work.task.stream = number_;
  const auto insert = [this](Work ready) {
    const auto urgency = [](const Work& one) { return std::pair(!one.urgent(), one.block); };
    const auto place = std::ranges::upper_bound(waiting, urgency(ready), {}, urgency);
    waiting.insert(place, std::move(ready));
  };
  for (std::size_t job = work.parts.size(); job-- > 0;) {
    if (fails(work.parts[job]->job.product)) {
      work.split_off(job, plan).parts.front()->state = Part::State::failed;
    } else if (work.suspect()) {
      insert(work.split_off(job, plan));
    }
  }
  if (!work.parts.empty()) insert(std::move(work));
}

void RingState::note_finished(const Task& task, const std::byte* output) {
  for (const Job& job : task.jobs) {
    records_[job.product].has_worked = true;
    order.count(job.product, *reinterpret_cast<const RangeFaults*>(output + job.faults_offset));
  }
}

bool RingState::was_condemned(Count product, Instant now) const {
  const std::deque<Instant>& times = records_[product].condemnations;
  return !times.empty() && now - times.back() <= condemnation_memory;
}

bool RingState::condemn(const Work& work, Instant now) {
  Part& part = *work.parts.front();
  part.state = Part::State::failed;
  Record& record = records_[part.job.product];
  std::erase_if(record.condemnations,
                [now](Instant then) { return now - then > condemnation_memory; });
  record.condemnations.push_back(now);
  record.switched_off |=
      !record.has_worked || record.condemnations.size() >= condemnations_to_switch_off;
  return record.switched_off;
}

}  // namespace spectrad
