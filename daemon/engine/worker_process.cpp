#include "daemon/engine/worker_process.hpp"

#include <unistd.h>

#include "daemon/log/log.hpp"
#include "pipeline/link/greeting.hpp"
#include "pipeline/link/plan_codec.hpp"

namespace spectrad {

SharedStream::SharedStream(RingPlan its_plan, std::shared_ptr<const SharedMemory> its_ring)
    : plan(std::move(its_plan)), encoded_plan(encode_plan(plan)), ring(std::move(its_ring)) {
  if (plan.sizes.store_bytes == 0) return;
  slab_store = std::make_shared<SharedMemory>(
      SharedMemory::create("spectrad-slabs", plan.sizes.store_bytes));
}

std::shared_ptr<const SharedMemory> SharedStream::ring_for(const RingPlan& plan) {
  return std::make_shared<SharedMemory>(
      SharedMemory::create("spectrad-ring", plan.ring_bytes, SharedMemory::Mapping::mirrored));
}

WorkerProcess::WorkerProcess(const Command& command, std::pair<Channel, Descriptor> ends)
    : program_(command.arguments.front()),
      channel_(std::move(ends.first)),
      process_(std::make_shared<ChildProcess>(
          command, std::map<int, int>{{STDERR_FILENO, log::stderr_for_children()},
                                      {message::worker_descriptor, ends.second.get()}})) {}

WorkerProcess::WorkerProcess(const DeviceSpec& device, const message::Open& open,
                             const std::deque<SharedStream>& streams)
    : WorkerProcess(device.worker_command({"serve", device.name}), Channel::make_pair()) {
  send_greeting(channel_);
  send(open);
  for (Count index = 0; index < std::ssize(streams); ++index) {
    const SharedStream& stream = streams[index];
    // The worker takes the pages, so that the other devices need not wait for that.
    results_.push_back(std::make_shared<SharedMemory>(SharedMemory::create(
        "spectrad-results", RegionPool::bytes_for(stream.plan, device.slots()))));
    std::vector files{stream.encoded_plan.file().get(), stream.ring->file().get(),
                      results_.back()->file().get()};
    if (stream.slab_store) files.push_back(stream.slab_store->file().get());
    send(message::Load{index}, std::move(files));
  }
  send(message::Start{});
}

ResultMemories WorkerProcess::result_memories() const {
  ResultMemories memories;
  for (const auto& memory : results_) memories.emplace_back(memory, memory->data());
  return memories;
}

void WorkerProcess::send(const Message& message, std::vector<int> files) {
  unsent_.emplace_back(message, std::move(files));
  flush();
}

void WorkerProcess::flush() {
  // A closed channel is left for `receive` to report, after the worker's last words.
  while (!unsent_.empty() && channel_.send(unsent_.front().first, unsent_.front().second) !=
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

message::Failed WorkerProcess::death() const {
  // The socket closes a moment before the exit status can be had. That is worth only a moment.
  const bool ended = process_->ended_by(Clock::now() + std::chrono::milliseconds(3));
  return {ended ? "its worker " + process_->fate() : "its worker died", false};
}

}  // namespace spectrad
