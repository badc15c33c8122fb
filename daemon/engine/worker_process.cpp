#include "daemon/engine/worker_process.hpp"

#include <unistd.h>

#include "daemon/log/log.hpp"
#include "pipeline/link/greeting.hpp"
#include "pipeline/link/plan_codec.hpp"

namespace spectrad {

SharedPlan::SharedPlan(RevisionPointer its_revision, Count its_index,
                       std::shared_ptr<const SharedMemory> its_ring)
    : revision(std::move(its_revision)),
      index(its_index),
      plan(revision->plan.rings[index]),
      encoded_plan(encode_plan(plan)),
      ring(std::move(its_ring)) {
  if (plan.sizes.store_bytes == 0) return;
  slab_store = SharedMemory::create_listed("spectrad-slabs", plan.sizes.store_bytes);
}

std::shared_ptr<const SharedMemory> SharedPlan::ring_for(const RingPlan& plan) {
  return std::make_shared<SharedMemory>(
      SharedMemory::create("spectrad-ring", plan.ring_bytes, SharedMemory::Mapping::mirrored));
}

WorkerProcess::WorkerProcess(std::string device, const Command& command,
                             std::pair<Channel, Descriptor> ends)
    : device_(std::move(device)),
      program_(command.arguments.front()),
      channel_(std::move(ends.first)),
      process_(std::make_shared<ChildProcess>(
          command, std::map<int, int>{{STDERR_FILENO, log::stderr_for_children()},
                                      {message::worker_descriptor, ends.second.get()}})) {}

WorkerProcess::WorkerProcess(const DeviceSpec& device, const message::Open& open,
                             const std::deque<SharedPlan>& rings)
    : WorkerProcess(device.name, device.worker_command({"serve", device.name}),
                    Channel::make_pair()) {
  send_greeting(channel_);
  send(open);
  for (Count index = 0; index < std::ssize(rings); ++index) {
    const SharedPlan& shared = rings[index];
    // The worker takes the pages, so that the other devices need not wait for that.
    results_.push_back(SharedMemory::create_listed(
        "spectrad-results", RegionPool::bytes_for(shared.plan, device.slots())));
    std::vector files{shared.encoded_plan.file().get(), shared.ring->file().get(),
                      results_.back()->file().get()};
    if (shared.slab_store) files.push_back(shared.slab_store->file().get());
    const Count version = shared.revision->version;
    send(message::Load{index, version}, std::move(files));
    known_.push_back({shared.index, shared.revision, {{version, shared.revision}}});
  }
  send(message::Start{});
}

ResultMemories WorkerProcess::result_memories() const {
  ResultMemories memories;
  for (const auto& memory : results_) memories.emplace_back(memory, memory->data());
  return memories;
}

void WorkerProcess::send(const Message& message, std::vector<int> files) {
  unsent_.push_back({message, std::move(files)});
  flush();
}

// Work keeps its revision alive, so no task that the worker has can name one that has expired.
void WorkerProcess::acquaint(Count ring, const RevisionPointer& revision) {
  Known& known = known_[ring];
  if (!known.versions.try_emplace(revision->version, revision).second) return;
  const auto plan = std::make_shared<const SharedMemory>(
      encode_plan(revision->plan.rings[known.index], &known.last->plan.rings[known.index]));
  unsent_.push_back({message::Revise{ring, revision->version}, {plan->file().get()}, plan});
  known.last = revision;
  std::erase_if(known.versions, [&](const auto& entry) {
    const bool is_gone = entry.second.expired();
    if (is_gone) unsent_.push_back({message::Forget{ring, entry.first}});
    return is_gone;
  });
  flush();
}

void WorkerProcess::flush() {
  // A closed channel is left for `receive` to report, after the worker's last words.
  while (!unsent_.empty() && channel_.send(unsent_.front().message, unsent_.front().files) !=
                                 Channel::Outcome::would_block) {
    unsent_.pop_front();
  }
}

std::optional<Message> WorkerProcess::receive() {
  if (!has_greeted_) {
    switch (receive_greeting(channel_)) {
      case Greeted::not_yet: return std::nullopt;
      case Greeted::closed: return death();
      case Greeted::by_other_build: return message::Failed(other_build_text(program_), true);
      case Greeted::by_same_build: has_greeted_ = true;
    }
  }
  Message message;
  std::vector<Descriptor> files;
  const Channel::Outcome outcome = channel_.receive(message, files);
  if (outcome == Channel::Outcome::moved) return message;
  if (outcome == Channel::Outcome::would_block) return std::nullopt;
  return death();
}

message::Failed WorkerProcess::death() {
  // The socket closes a moment before the exit status can be had. That is worth only a moment.
  died_unexplained_ = !process_->ended_by(Clock::now() + std::chrono::milliseconds(3));
  return {died_unexplained_ ? "its worker died" : "its worker " + process_->fate(), false};
}

}  // namespace spectrad
