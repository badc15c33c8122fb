// One worker as the daemon sees it: a process, its channel and its result memory.
#pragma once

#include <deque>

#include "daemon/engine/devices.hpp"
#include "daemon/engine/dispatcher.hpp"
#include "pipeline/link/channel.hpp"
#include "pipeline/link/shared_memory.hpp"

namespace spectrad {

// What every worker is given of a stream.
struct SharedStream {
  explicit SharedStream(const RingPlan& its_plan) : SharedStream(its_plan, ring_for(its_plan)) {}
  SharedStream(RingPlan its_plan, std::shared_ptr<const SharedMemory> its_ring);

  static std::shared_ptr<const SharedMemory> ring_for(const RingPlan& plan);

  RingPlan plan;
  SharedMemory encoded_plan;
  std::shared_ptr<const SharedMemory> ring;
  std::shared_ptr<const SharedMemory> slab_store;  // Or null.
};

class WorkerProcess {
 public:
  WorkerProcess(const DeviceSpec& device, const message::Open& open,
                const std::deque<SharedStream>& streams);

  ResultMemories result_memories() const;

  // Never blocks: what the socket does not take now is kept for `flush`.
  void send(const Message& message, std::vector<int> files = {});
  void flush();
  bool has_unsent() const { return !unsent_.empty(); }

  // The next message, if there is one. The channel's end comes as a `Failed`, and so does a
  // worker of another build.
  std::optional<Message> receive();

  int descriptor() const { return channel_.descriptor(); }
  const std::shared_ptr<ChildProcess>& process() const { return process_; }

 private:
  WorkerProcess(const Command& command, std::pair<Channel, Descriptor> ends);

  message::Failed death() const;

  const std::string program_;
  Channel channel_;
  bool has_greeted_ = false;
  std::shared_ptr<ChildProcess> process_;
  std::vector<std::shared_ptr<SharedMemory>> results_;
  std::deque<std::pair<Message, std::vector<int>>> unsent_;
};

}  // namespace spectrad
