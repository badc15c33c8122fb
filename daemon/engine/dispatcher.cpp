#include "daemon/engine/dispatcher.hpp"

#include <algorithm>
#include <cstring>

namespace spectrad {
namespace {

// A device that was passed over for so long is measured afresh.
constexpr auto pace_lifetime = std::chrono::seconds(10);
constexpr double pace_memory = 0.9;

// Results leave in order, so a task on a far slower device would hold up the faster ones.
constexpr double tolerated_lateness = 2;

std::shared_ptr<std::byte> copy_of(const std::byte* bytes, Count size) {
  const auto copy = std::make_shared<std::vector<std::byte>>(bytes, bytes + size);
  return {copy, copy->data()};
}

}  // namespace

void Dispatcher::add_stream(const StreamPlan& plan, Ring& ring) {
  streams_.emplace_back(plan, ring);
}

void Dispatcher::add_worker(WorkerId id, Count slots, const ResultMemories& memories) {
  Worker& worker = workers_[id];
  worker.slots = slots;
  worker.paces.resize(streams_.size());
  for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
    worker.pools.push_back(
        std::make_shared<RegionPool>(streams_[stream].plan, slots, memories[stream]));
  }
}

Count Dispatcher::remove_worker(WorkerId id) {
  auto removed = workers_.extract(id);
  if (removed.empty()) return 0;
  for (Running& running : removed.mapped().running) {
    const Count stream = running.work.task.stream;
    --streams_[stream].running;
    enqueue(stream, std::move(running.work));
  }
  return std::ssize(removed.mapped().running);
}

bool Dispatcher::finish(WorkerId id, TaskId task_id, Instant now) {
  const auto found = workers_.find(id);
  if (found == workers_.end()) return false;
  Worker& worker = found->second;
  if (worker.running.empty() || worker.running.front().work.task.id != task_id) return false;
  const Running running = std::move(worker.running.front());
  worker.running.pop_front();
  const Task& task = running.work.task;
  Stream& stream = streams_[task.stream];
  --stream.running;

  Pace& pace = worker.paces[task.stream];
  pace = {pace.seconds * pace_memory + Seconds(now - worker.oldest_since).count(),
          pace.points * pace_memory + static_cast<double>(task.cost(stream.plan)), now};
  worker.oldest_since = now;

  // A finished sum may wait behind other results, and must not keep the region that is held for
  // finishing those.
  const Region output =
      running.work.finishes() ? copy_of(running.region.get(), task.output.count) : running.region;
  for (std::size_t index = 0; index < task.jobs().size(); ++index) {
    Part& part = *running.work.parts[index];
    part.output = {output, output.get() + task.jobs()[index].output_offset};
    part.state = Part::State::done;
  }
  if (!running.work.finishes() && stream.plan.layout.format.floating()) {
    running.work.parts.front()->non_finite_samples =
        static_cast<Count>(reinterpret_cast<const OutputHeader*>(output.get())->non_finite_samples);
  }
  return true;
}

// The streams take turns, a task at a time, so that a fast one cannot starve a slow one.
std::vector<Dispatcher::Assignment> Dispatcher::assign(Instant now) {
  std::vector<Assignment> assignments;
  const Count count = std::ssize(streams_);
  for (Count passed = 0; passed < count;) {
    const Count stream = (next_stream_ + passed++) % count;
    if (const std::optional<Assignment> assignment = assign_one(stream, now)) {
      assignments.push_back(*assignment);
      next_stream_ = stream + 1;
      passed = 0;
    }
  }
  return assignments;
}

std::optional<Dispatcher::Assignment> Dispatcher::assign_one(Count index, Instant now) {
  Stream& stream = streams_[index];
  while (true) {
    for (Work& work : stream.order.merge_finished()) enqueue(index, std::move(work));
    if (!stream.waiting.empty() || !stream.order.has_room()) break;
    const std::optional<Cut> cut = stream.cutter.next(appetite(index));
    if (!cut) break;
    for (Work& work : stream.order.add(*cut)) enqueue(index, std::move(work));
  }
  if (stream.waiting.empty()) return std::nullopt;
  const auto chosen = choose_worker(stream.waiting.front(), now);
  if (chosen == workers_.end()) return std::nullopt;

  Work work = std::move(stream.waiting.front());
  stream.waiting.pop_front();
  return Assignment{chosen->first, start(chosen->second, std::move(work), now)};
}

BlockCutter::Appetite Dispatcher::appetite(Count stream) const {
  auto appetite = BlockCutter::Appetite::none;
  for (const auto& [id, worker] : workers_) {
    if (!worker.has_slot() || !worker.pools[stream]->has_room(RegionPool::Claim::later_block))
      continue;
    if (worker.running.empty() || streams_[stream].running == 0) {
      return BlockCutter::Appetite::any_result;
    }
    appetite = BlockCutter::Appetite::full_blocks;
  }
  return appetite;
}

// The worker that would finish first. One with no slot free counts too: it may be worth the wait.
Dispatcher::Workers::iterator Dispatcher::choose_worker(const Work& work, Instant now) {
  const Count index = work.task.stream;
  const Stream& stream = streams_[index];
  auto claim = RegionPool::Claim::later_block;
  if (work.block == stream.order.earliest_block()) claim = RegionPool::Claim::earliest_block;
  if (work.finishes()) claim = RegionPool::Claim::finishing;

  auto chosen = workers_.end();
  std::pair<Seconds, std::size_t> chosen_rank{Seconds::max(), 0};
  Seconds soonest = Seconds::max();
  for (auto entry = workers_.begin(); entry != workers_.end(); ++entry) {
    const Worker& worker = entry->second;
    if (!worker.pools[index]->has_room(claim)) continue;
    Seconds finish = worker.expect(index, work.task.cost(stream.plan), now);
    if (finish == Seconds::zero() && !worker.running.empty()) {
      finish = Seconds::max();  // Its pace is about to be measured; until then it comes last.
    }
    for (const Running& running : worker.running) finish += running.expected;
    soonest = std::min(soonest, finish);
    const std::pair rank{finish, worker.running.size()};
    if (worker.has_slot() && (chosen == workers_.end() || rank < chosen_rank)) {
      chosen = entry;
      chosen_rank = rank;
    }
  }
  return chosen_rank.first / tolerated_lateness <= soonest ? chosen : workers_.end();
}

Task Dispatcher::start(Worker& worker, Work work, Instant now) {
  Task& task = work.task;
  Stream& stream = streams_[task.stream];
  RegionPool& pool = *worker.pools[task.stream];
  Region region = pool.lease();
  task.id = next_task_++;
  task.output.first = pool.offset_of(region);
  if (work.finishes()) {
    task.input_offset = task.output.end();
    std::memcpy(region.get() + task.output.count, work.sum.data(),
                work.sum.size() * sizeof(double));
  }
  if (worker.running.empty()) worker.oldest_since = now;
  ++stream.running;
  const Seconds expected = worker.expect(task.stream, task.cost(stream.plan), now);
  return worker.running.emplace_back(Running{std::move(work), std::move(region), expected})
      .work.task;
}

void Dispatcher::enqueue(Count stream, Work work) {
  work.task.stream = stream;
  std::deque<Work>& waiting = streams_[stream].waiting;
  const auto urgency = [](const Work& one) { return std::pair(!one.finishes(), one.block); };
  const auto place = std::ranges::upper_bound(waiting, urgency(work), {}, urgency);
  waiting.insert(place, std::move(work));
}

Seconds Dispatcher::Worker::expect(Count stream, Count points, Instant now) const {
  const Pace& pace = paces[stream];
  if (pace.points == 0 || now - pace.measured_at > pace_lifetime) return Seconds::zero();
  return Seconds(pace.seconds / pace.points * static_cast<double>(points));
}

std::vector<Dispatcher::Outgoing> Dispatcher::deliveries(Instant now) {
  std::vector<Outgoing> outgoing;
  for (Count stream = 0; stream < std::ssize(streams_); ++stream) {
    while (auto item = streams_[stream].order.next_delivery(now)) {
      outgoing.push_back({stream, std::move(*item)});
    }
  }
  return outgoing;
}

void Dispatcher::hand_back(Count stream, ResultOrder::Ticket ticket) {
  streams_[stream].order.hand_back(ticket);
}

bool Dispatcher::drained() const {
  return std::ranges::all_of(
      streams_, [](const Stream& stream) { return stream.order.empty() && !stream.ring.front(); });
}

}  // namespace spectrad
