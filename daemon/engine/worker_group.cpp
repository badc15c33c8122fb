#include "daemon/engine/worker_group.hpp"

#include <poll.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "daemon/engine/known_answer.hpp"

namespace spectrad {

using namespace std::chrono_literals;

WorkerGroup::WorkerGroup(Hardware hardware, std::vector<StreamSetup> setups,
                         const Observers& observers)
    : hardware_(std::move(hardware)),
      observers_(observers),
      setups_(std::move(setups)),
      supervisor_(hardware_, *this),
      past_(hardware_.devices.size()) {
  for (StreamSetup& setup : setups_) {
    first_rings_.push_back(std::ssize(rings_));
    std::vector<RingMemory> memories;
    for (const RingPlan& plan : setup.plan().rings) {
      const SharedPlan& shared =
          rings_.emplace_back(setup.revisions.front(), std::ssize(memories),
                              plan.feed ? SharedPlan::ring_for(plan) : setup.ring->memory);
      memories.push_back(
          {shared.ring->data(), shared.slab_store ? shared.slab_store->data() : nullptr});
    }
    dispatcher().add_stream(setup.revisions, setup.ring->ring, memories);
    setup.revisions.resize(1);  // The stream forgets the others when it is done with them.
    dispatcher().stream(std::ssize(first_rings_) - 1).input_cutter().close_at(0);
  }
  const KnownAnswer& known = KnownAnswer::get();
  const SharedPlan& check =
      rings_.emplace_back(std::make_shared<Revision>(first_revision({"", {known.plan()}})), 0,
                          SharedPlan::ring_for(known.plan()));
  std::memcpy(check.ring->data(), known.samples().data(), known.samples().size_bytes());
}

// The dispatcher refers to the plans, so those stay where they are.
void WorkerGroup::reroute(std::vector<StreamSetup> setups) {
  for (std::size_t index = 0; index < setups_.size(); ++index)
    setups_[index].receivers = std::move(setups[index].receivers);
}

void WorkerGroup::take_pages(const std::function<void(Count, Count)>& progress) const {
  std::vector<const SharedMemory*> memories;
  for (const SharedPlan& shared : rings_) {
    memories.push_back(shared.ring.get());
    if (shared.slab_store) memories.push_back(shared.slab_store.get());
  }
  Count total = 0;
  for (const SharedMemory* memory : memories) total += memory->size();
  Count before = 0;
  for (const SharedMemory* memory : memories) {
    memory->take_pages([&](Count done) {
      if (progress) progress(before + done, total);
    });
    before += memory->size();
  }
}

Instant WorkerGroup::turn() {
  if (dismissed_) {
    dispatcher().assign(Clock::now());
    return never;
  }
  for (auto next = workers_.begin(); next != workers_.end();) {
    const WorkerId id = next->first;
    listen_to(id);
    next = workers_.upper_bound(id);
  }
  reap();
  const Instant now = Clock::now();
  const Instant next_turn = supervisor_.turn(now);
  const bool reaping = !unreaped_.empty() || !quarantine_commands_.empty();
  return std::min(next_turn, now + (reaping ? 20ms : 10s));
}

void WorkerGroup::add_descriptors(std::vector<pollfd>& watched) const {
  for (const auto& [id, worker] : workers_) {
    watched.push_back(
        {worker.descriptor(), worker.has_unsent() ? short{POLLIN | POLLOUT} : short{POLLIN}});
  }
}

Processes WorkerGroup::dismiss() {
  dismissed_ = true;
  dispatcher().give_up();
  Processes processes;
  for (const auto& [id, worker] : std::exchange(workers_, {}))
    processes.push_back(worker.process());
  for (const auto& [id, worker] : std::exchange(unreaped_, {})) {
    if (worker.process) processes.push_back(worker.process);
  }
  for (const auto& [device, command] : std::exchange(quarantine_commands_, {}))
    processes.push_back(command);
  return processes;
}

void WorkerGroup::count_on_from(const std::vector<DeviceStatus>& earlier) {
  counted_at_ = Clock::now();
  for (std::size_t index = 0; index < past_.size(); ++index) {
    const auto same =
        std::ranges::find(earlier, hardware_.devices[index].name, &DeviceStatus::name);
    if (same != earlier.end()) past_[index] = *same;
  }
}

std::vector<DeviceStatus> WorkerGroup::devices() const {
  const Instant now = Clock::now();
  std::vector<DeviceStatus> devices = supervisor_.devices(now);
  const auto pid_of = [this](const std::optional<WorkerId>& id) {
    const auto found = id ? workers_.find(*id) : workers_.end();
    return found != workers_.end() ? found->second.process()->pid() : 0;
  };
  for (std::size_t index = 0; index < devices.size(); ++index) {
    DeviceStatus& device = devices[index];
    const DeviceStatus& past = past_[index];
    device.pid = pid_of(device.worker);
    device.standby_pid = pid_of(device.standby);
    device.restarts += past.restarts;
    device.blocks += past.blocks;
    device.blocks_redone += past.blocks_redone;
    device.blocks_repeated += past.blocks_repeated;
    device.time_in = past.time_in;
    if (!device.last_failure && past.last_failure) {
      device.last_failure = past.last_failure;
      device.last_failure->ago += now - counted_at_;
    }
  }
  return devices;
}

ResultMemories WorkerGroup::start(WorkerId worker, const DeviceSpec& device) {
  const message::Open open{.memory_cap = hardware_.device_memory.value_or(0),
                           .threads = device.threads,
                           .times_all = !observers_.empty()};
  return workers_.try_emplace(worker, device, open, rings_).first->second.result_memories();
}

void WorkerGroup::send(WorkerId worker, const Task& task) {
  const Instant now = Clock::now();
  const bool after_pause = now - std::exchange(last_task_, now) > light_load_pause;
  const bool follows_up = task.kind == Task::Kind::finish && now < awake_until_;
  // A CPU device has a better use for the core.
  if (hardware_.devices.front().kind == DeviceKind::cuda &&
      task.stream != dispatcher().check_ring() && (after_pause || follows_up)) {
    awake_until_ = now + eager_wait;
  }
  WorkerProcess& process = workers_.at(worker);
  for (const Job& job : task.jobs) {
    if (job.version == rings_[task.stream].revision->version) continue;
    const StreamState& stream = dispatcher().stream(dispatcher().stream_of(task.stream));
    process.acquaint(task.stream, stream.revisions().find(job.version));
  }
  process.send(task);
  for (const Job& job : task.jobs) {
    if (awake_until_ != now + eager_wait || job.results == 0) continue;
    const StreamSetup& setup = setups_[dispatcher().stream_of(task.stream)];
    for (const Receiver& receiver :
         setup.receivers[dispatcher().index_in_stream(task.stream)][job.product]) {
      if (receiver.forewarn) receiver.forewarn();
    }
  }
}

void WorkerGroup::rehearse(WorkerId worker, Fault fault) {
  workers_.at(worker).send(message::Drill{fault, dispatcher().check_ring()});
}

void WorkerGroup::kill(WorkerId worker) {
  const auto removed = workers_.extract(worker);
  Unreaped& unreaped = unreaped_[worker];
  if (!removed) return;
  const WorkerProcess& lost = removed.mapped();
  unreaped = {lost.process(), lost.device(), lost.died_unexplained()};
  unreaped.process->kill();
}

void WorkerGroup::announce_quarantine(const DeviceSpec& device, const std::string& reason) try {
  if (hardware_.watchdog.on_quarantine.empty()) return;
  const Command command = hardware_.quarantine_command(device, reason, "unknown");
  if (!quarantine_commands_.contains(device.name)) {
    quarantine_commands_[device.name] = std::make_shared<ChildProcess>(command);
  } else {
    log::warning("{}: on_quarantine is still running from last time", device.name);
  }
} catch (const std::system_error& error) {
  log::error("{}: on_quarantine: {}", device.name, error.what());
}

void WorkerGroup::reap() {
  std::erase_if(unreaped_, [this](const auto& entry) {
    const auto& [id, worker] = entry;
    if (worker.process && !worker.process->ended()) return false;
    if (worker.died_unexplained)
      late_fates_("{}: the worker that died {}", worker.device, worker.process->fate());
    supervisor_.on_reaped(id);
    return true;
  });
  for (auto entry = quarantine_commands_.begin(); entry != quarantine_commands_.end();) {
    const bool ended = entry->second->ended();
    if (ended) log::info("{}: on_quarantine {}", entry->first, entry->second->fate());
    entry = ended ? quarantine_commands_.erase(entry) : std::next(entry);
  }
}

// Any message can be the end of the worker, so it is looked up for each.
void WorkerGroup::listen_to(WorkerId id) {
  workers_.at(id).flush();
  while (workers_.contains(id)) {
    const std::optional<Message> message = workers_.at(id).receive();
    if (!message) return;
    if (const auto* done = std::get_if<message::Done>(&*message)) {
      std::optional<TaskRecord> record = supervisor_.on_done(id, done->task, Clock::now());
      if (record) note(std::move(*record), done->times);
    } else if (const auto* progressed = std::get_if<message::Progressed>(&*message)) {
      supervisor_.on_progress(id, progressed->task, Clock::now());
    } else if (std::holds_alternative<message::Ready>(*message)) {
      supervisor_.on_loaded(id);
    } else if (const auto* failed = std::get_if<message::Failed>(&*message)) {
      for (const DeviceStatus& device : supervisor_.devices(Clock::now())) {
        // Only a start or a reload can be refused. A device that joins later merely fails.
        const bool is_first = device.state == DeviceState::starting && !device.was_absent;
        if (failed->refusal && device.worker == id && is_first) {
          throw Refusal(device.name + ": " + failed->reason());
        }
      }
      supervisor_.on_failure(id, failed->reason(), Clock::now());
    }
  }
}

void WorkerGroup::note(TaskRecord record, const TaskTimes& times) {
  const std::array spans{times.upload, times.compute, times.download};
  for (std::size_t part = 0; part < spans.size(); ++part) {
    past_[record.device].time_in.at(part) += times.stands_for * (part < 2 ? times.legs : 1) *
                                             Duration(std::max<Count>(0, spans.at(part).count));
  }
  record.times = times;
  if (record.stream != dispatcher().check_ring())
    record.stream_name = dispatcher().plan(record.stream).name;
  for (const auto& observer : observers_) observer(record);
}

}  // namespace spectrad
