#include "daemon/engine/dispatcher.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "daemon/engine/known_answer.hpp"
#include "pipeline/base/parallel.hpp"

namespace spectrad {
namespace {

// A device that was passed over for so long is measured afresh.
constexpr auto pace_lifetime = std::chrono::seconds(10);

// Results leave in order, so a task on a far slower device would hold up the faster ones.
constexpr double tolerated_lateness = 2;

Seconds expect(const Pace& pace, Count points, Instant now) {
  return now - pace.measured_at() > pace_lifetime ? Seconds::zero() : pace.expect(points);
}

bool has_slab_buffer(const Work& work) {
  return !work.slab_buffers || work.slab_buffers->has_room();
}

void complete(const Work& work, Region output, const Region& slab_buffer, Copier& copier) {
  // These ran in the one region that is always kept free, and may now wait behind other results.
  if (work.finishes() || work.suspect())
    output = copier.copy(std::span(output.get(), work.task.output.count)).data;
  for (std::size_t index = 0; index < work.parts.size(); ++index) {
    Part& part = *work.parts[index];
    part.output = slab_buffer ? slab_buffer
                              : Region(output, output.get() + work.task.jobs[index].output_offset);
    part.state = Part::State::done;
  }
  if (work.counts_non_finite) {
    work.parts.front()->non_finite_samples =
        static_cast<Count>(reinterpret_cast<const OutputHeader*>(output.get())->non_finite_samples);
  }
}

}  // namespace

bool Dispatcher::Worker::has_suspect() const {
  return std::ranges::any_of(own, &Work::suspect) ||
         (!running.empty() && running.front().work.suspect());
}

// A slab's buffer is shared by all workers, and a needless one would keep it from later rounds.
bool Dispatcher::Running::can_be_repeated() const {
  return !rival && !is_needless && !work.slab_buffers && work.task.kind != Task::Kind::slab &&
         work.deaths + rival_deaths < Work::deaths_to_suspect;
}

void Dispatcher::add_stream(std::span<const RevisionPointer> revisions, Ring& input,
                            std::span<const RingMemory> memories) {
  StreamState& stream = streams_.emplace_back(revisions, input, memories, std::ssize(rings_));
  for (Count index = 0; index < std::ssize(stream.plan().rings); ++index)
    rings_.push_back({&stream.ring(index), std::ssize(streams_) - 1, index});
}

void Dispatcher::add_worker(WorkerId id, Count device, Count slots,
                            const ResultMemories& memories) {
  Worker& worker = workers_[id] = {device, slots};
  worker.paces.resize(check_ring() + 1);
  for (Count ring = 0; ring <= check_ring(); ++ring) {
    worker.pools.push_back(std::make_shared<RegionPool>(plan(ring), slots, memories[ring]));
  }
}

void Dispatcher::set_duty(WorkerId id, Duty duty) {
  if (const auto found = workers_.find(id); found != workers_.end()) found->second.duty = duty;
}

void Dispatcher::check(WorkerId id) {
  workers_.at(id).own.emplace_back(KnownAnswer::get().work()).task.stream = check_ring();
}

Dispatcher::Loss Dispatcher::remove_worker(WorkerId id, bool blame, const Incident& incident,
                                           Instant now) {
  auto removed = workers_.extract(id);
  if (removed.empty()) return {};
  Worker& worker = removed.mapped();
  Loss loss;
  for (Running& running : worker.running) {
    if (running.work.task.stream == check_ring()) continue;
    if (running.slab_buffer) haunted_.emplace(id, running.slab_buffer);
    if (Running* rival = rival_of(running)) {
      rival->rival.reset();
      rival->rival_deaths += running.rival_deaths + (blame ? 1 : 0);
      rival->work.incidents.push_back(incident);
      make_needless(running);
    }
    if (running.is_needless) {
      ++loss.repeated;
    } else {
      running.work.incidents.push_back(incident);
      take_back(running, worker, blame, loss, now);
    }
  }
  for (Work& work : worker.own) {
    if (const Count ring = work.task.stream; ring != check_ring())
      state(ring).enqueue(std::move(work));
  }
  return loss;
}

// A product that has lately killed workers gets only one try alone.
void Dispatcher::take_back(Running& running, const Worker& worker, bool blame, Loss& loss,
                           Instant now) {
  Work& work = running.work;
  RingState& ring = state(work.task.stream);
  --ring.running;
  const bool ran_alone = loss.ran_suspect = work.suspect();
  work.deaths += running.rival_deaths + (blame ? 1 : 0);
  if (!ran_alone) work.deaths = std::min(work.deaths, Work::deaths_to_suspect);
  work.last_device = worker.device;
  const Count product = work.parts.front()->job.product;
  if (work.condemned() || (ran_alone && blame && ring.was_condemned(product, now))) {
    loss.condemned = {work.task.stream, product, work.samples,
                      work.deaths - Work::deaths_to_suspect, ring.condemn(work, now)};
    return;
  }
  ++loss.unfinished;
  ring.enqueue(std::move(work));
}

Dispatcher::Running* Dispatcher::rival_of(const Running& running) {
  if (!running.rival) return nullptr;
  for (auto& [id, worker] : workers_) {
    for (Running& other : worker.running) {
      if (other.work.task.id == *running.rival) return &other;
    }
  }
  return nullptr;
}

// Its parts would keep the other worker's result memory from being used again.
void Dispatcher::make_needless(Running& running) {
  const Task& task = running.work.task;
  for (const Job& job : task.jobs)
    running.revisions.push_back(streams_[stream_of(task.stream)].revisions().find(job.version));
  --state(task.stream).running;
  running.is_needless = true;
  running.rival.reset();
  running.work = {.task = task, .samples = running.work.samples};
}

void Dispatcher::give_up() {
  for (const NumberedRing& ring : rings_) ring.state->give_up();
  while (!workers_.empty()) remove_worker(workers_.begin()->first, false, {}, {});
}

std::optional<Dispatcher::Finished> Dispatcher::advance(WorkerId id, TaskId task, Instant now) {
  const auto found = workers_.find(id);
  if (found == workers_.end()) return std::nullopt;
  Worker& worker = found->second;
  if (worker.running.empty() || worker.running.front().work.task.id != task) return std::nullopt;
  const Work& work = worker.running.front().work;
  const Count ring = work.task.stream;
  const Finished finished{{work.task, plan(ring)},
                          now - std::exchange(worker.oldest_since, now),
                          {static_cast<std::size_t>(worker.device), task, work.task.kind, ring,
                           work.task.slab, work.samples}};
  worker.paces[ring].add(finished.took, finished.shape.points, now);
  return finished;
}

std::optional<Dispatcher::Finished> Dispatcher::finish(WorkerId id, TaskId task, Instant now) {
  std::optional<Finished> finished = advance(id, task, now);
  if (!finished) return std::nullopt;
  Worker& worker = workers_.at(id);
  const Running running = std::move(worker.running.front());
  worker.running.pop_front();
  finished->is_needless = running.is_needless;
  if (running.is_needless) return finished;
  if (Running* rival = rival_of(running)) make_needless(*rival);
  const Work& work = running.work;
  complete(work, running.region, running.slab_buffer, copier_);

  const Count ring = work.task.stream;
  if (ring == check_ring()) {
    finished->is_check = true;
    finished->wrong = !KnownAnswer::get().is_right(*work.parts.front());
  } else {
    --state(ring).running;
    state(ring).note_finished(work.task, running.region.get());
    repeats_left_ = std::min(repeats_left_ + repeats_per_task, most_repeats_at_once);
  }
  return finished;
}

// The rings take turns, a task at a time, so that a fast one cannot starve a slow one.
std::vector<Dispatcher::Assignment> Dispatcher::assign(Instant now) {
  std::vector<Assignment> assignments;
  assign_own(assignments, now);
  repeat_late_work(assignments, now);
  const Count count = std::ssize(rings_);
  for (Count passed = 0; passed < count;) {
    const Count ring = (next_ring_ + passed++) % count;
    if (const std::optional<Assignment> assignment = assign_one(ring, now)) {
      assignments.push_back(*assignment);
      next_ring_ = ring + 1;
      passed = 0;
    }
  }
  assign_own(assignments, now);
  return assignments;
}

void Dispatcher::assign_own(std::vector<Assignment>& assignments, Instant now) {
  for (auto& [id, worker] : workers_) {
    for (; !worker.own.empty() && worker.has_slot(); worker.own.pop_front()) {
      Work& next = worker.own.front();
      if (!worker.running.empty() && (next.suspect() || worker.running.front().work.suspect()))
        break;
      if (!has_slab_buffer(next)) break;
      assignments.push_back({id, start(worker, std::move(next), now)});
    }
  }
}

void Dispatcher::repeat_late_work(std::vector<Assignment>& assignments, Instant now) {
  for (auto& [id, worker] : workers_) {
    if (worker.duty != Duty::late) continue;
    for (Running& late : worker.running) {
      if (repeats_left_ < 1) return;
      if (late.work.task.stream == check_ring() || !late.can_be_repeated()) continue;
      const auto chosen = choose_worker(late.work, now);
      if (chosen == workers_.end()) continue;
      assignments.push_back({chosen->first, start(chosen->second, late.work, now), id});
      late.rival = assignments.back().task.id;
      chosen->second.running.back().rival = late.work.task.id;
      --repeats_left_;
    }
  }
}

std::optional<Dispatcher::Assignment> Dispatcher::assign_one(Count index, Instant now) {
  RingState& ring = state(index);
  do {
    ring.refill([&] { return appetite(index); });
  } while (isolate_suspect(ring));
  // Healthy work passes a suspect that waits for a worker, but no new block is cut meanwhile.
  const auto next = std::ranges::find(ring.waiting, false, &Work::suspect);
  if (next == ring.waiting.end() || !has_slab_buffer(*next)) return std::nullopt;
  const auto chosen = choose_worker(*next, now);
  if (chosen == workers_.end()) return std::nullopt;

  Work work = std::move(*next);
  ring.waiting.erase(next);
  return Assignment{chosen->first, start(chosen->second, std::move(work), now)};
}

// Gives a suspect a worker to itself, on another device than it last died on if there is one. A
// check goes first, so that only the death of a healthy worker counts against it.
bool Dispatcher::isolate_suspect(RingState& ring) {
  const auto suspect = std::ranges::find(ring.waiting, true, &Work::suspect);
  if (suspect == ring.waiting.end()) return false;
  const bool elsewhere = std::ranges::any_of(workers_, [&](const auto& entry) {
    return entry.second.duty == Duty::serves && entry.second.device != suspect->last_device;
  });
  for (auto& [id, worker] : workers_) {
    if (worker.duty != Duty::serves || worker.has_suspect()) continue;
    if (elsewhere && worker.device == suspect->last_device) continue;
    check(id);
    worker.own.push_back(std::move(*suspect));
    ring.waiting.erase(suspect);
    return true;
  }
  return false;
}

BlockCutter::Appetite Dispatcher::appetite(Count ring) const {
  auto appetite = BlockCutter::Appetite::none;
  for (const auto& [id, worker] : workers_) {
    if (!worker.takes_work() || !worker.has_slot() ||
        !worker.pools[ring]->has_room(RegionPool::Claim::later_block)) {
      continue;
    }
    if (worker.running.empty() || state(ring).running == 0) {
      return BlockCutter::Appetite::any_result;
    }
    appetite = BlockCutter::Appetite::full_blocks;
  }
  return appetite;
}

// The worker that would finish first. One with no slot free counts too: it may be worth the wait.
Dispatcher::Workers::iterator Dispatcher::choose_worker(const Work& work, Instant now) {
  const Count index = work.task.stream;
  const RingState& ring = state(index);
  auto claim = RegionPool::Claim::later_block;
  if (work.block == ring.order.earliest_block()) claim = RegionPool::Claim::earliest_block;
  if (work.urgent()) claim = RegionPool::Claim::urgent;

  auto chosen = workers_.end();
  std::pair<Seconds, std::size_t> chosen_rank{Seconds::max(), 0};
  Seconds soonest = Seconds::max();
  for (auto entry = workers_.begin(); entry != workers_.end(); ++entry) {
    const Worker& worker = entry->second;
    if (!worker.takes_work() || !worker.pools[index]->has_room(claim)) continue;
    Seconds finish = expect(worker.paces[index], work.task.cost(ring.plan), now);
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
  RegionPool& pool = *worker.pools[task.stream];
  Region region = pool.lease();
  task.id = next_task_++;
  task.output.first = pool.offset_of(region);
  if (!task.reads_samples()) {
    task.input_offset = task.output.end();
    copy_in_parallel(work.handed_over(), region.get() + task.output.count);
  }
  Region slab_buffer = work.slab_buffers ? work.slab_buffers->lease() : nullptr;
  if (slab_buffer) task.slab.buffer = work.slab_buffers->offset_of(slab_buffer.get());
  if (worker.running.empty()) worker.oldest_since = now;
  if (task.stream != check_ring()) ++state(task.stream).running;
  const Seconds expected = expect(worker.paces[task.stream], task.cost(plan(task.stream)), now);
  return worker.running
      .emplace_back(Running{std::move(work), std::move(region), std::move(slab_buffer), expected})
      .work.task;
}

std::vector<Dispatcher::Outgoing> Dispatcher::deliveries(Instant now) {
  std::vector<Outgoing> outgoing;
  std::vector<ResultOrder::Outgoing> items;
  has_fed_ = false;
  for (Count stream = 0; stream < std::ssize(streams_); ++stream, items.clear()) {
    if (streams_[stream].deliver(now, items)) has_fed_ = true;
    for (ResultOrder::Outgoing& item : items) outgoing.push_back({stream, std::move(item)});
  }
  return outgoing;
}

std::vector<Progress> Dispatcher::progress() const {
  std::vector<Progress> oldest;
  for (const auto& [id, worker] : workers_) {
    if (worker.running.empty()) continue;
    const Work& work = worker.running.front().work;
    const RingPlan& own = plan(work.task.stream);
    TaskShape shape(work.task, own);
    shape.may_hold_up_others =
        streams_.size() > 1 && std::ranges::any_of(work.task.jobs, [&own](const Job& job) {
          return own.products[job.product].has_user_kernel();
        });
    oldest.push_back({id, worker.oldest_since, shape, work.deaths, work.suspect()});
  }
  return oldest;
}

bool Dispatcher::drained() const {
  return std::ranges::all_of(streams_, [](const StreamState& stream) { return stream.drained(); });
}

const RingPlan& Dispatcher::plan(Count ring) const {
  return ring == check_ring() ? KnownAnswer::get().plan() : state(ring).plan;
}

}  // namespace spectrad
