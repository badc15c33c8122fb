// One worker as the daemon sees it: a process, its channel and its result memory.
#pragma once

#include <deque>

#include "daemon/engine/devices.hpp"
#include "daemon/engine/dispatcher.hpp"
#include "pipeline/link/channel.hpp"
#include "pipeline/link/shared_memory.hpp"

namespace spectrad {

// What every worker is given for one ring: the plan, and the memory that it works on.
struct SharedPlan {
  SharedPlan(RevisionPointer its_revision, Count its_index,
             std::shared_ptr<const SharedMemory> its_ring);

  static std::shared_ptr<const SharedMemory> ring_for(const RingPlan& plan);

  RevisionPointer revision;
  Count index;  // Of the ring, in the revision's plan.
  const RingPlan& plan;
  SharedMemory encoded_plan;
  std::shared_ptr<const SharedMemory> ring;
  std::shared_ptr<const SharedMemory> slab_store;  // Or null.
};

class WorkerProcess {
 public:
  WorkerProcess(const DeviceSpec& device, const message::Open& open,
                const std::deque<SharedPlan>& rings);

  ResultMemories result_memories() const;

  // Never blocks: what the socket does not take now is kept for `flush`.
  void send(const Message& message, std::vector<int> files = {});
  void flush();

  // Sends the plan of that ring in that revision, unless the worker has it.
  void acquaint(Count ring, const RevisionPointer& revision);
  bool has_unsent() const { return !unsent_.empty(); }

  // The next message, if there is one. The channel's end comes as a `Failed`, and so does a
  // worker of another build.
  std::optional<Message> receive();

  // True if `receive` reported its death before the exit status could be had.
  bool died_unexplained() const { return died_unexplained_; }

  const std::string& device() const { return device_; }
  int descriptor() const { return channel_.descriptor(); }
  const std::shared_ptr<ChildProcess>& process() const { return process_; }

 private:
  WorkerProcess(std::string device, const Command& command, std::pair<Channel, Descriptor> ends);

  struct Unsent {
    Message message;
    std::vector<int> files;
    std::shared_ptr<const SharedMemory> keeps;  // One of the files, if nothing else keeps it open.
  };

  // What the worker has of one ring's plan.
  struct Known {
    Count index;
    RevisionPointer last;  // The next is sent as what differs from it.
    std::map<Count, std::weak_ptr<const Revision>> versions;
  };

  message::Failed death();

  const std::string device_;
  const std::string program_;
  Channel channel_;
  bool has_greeted_ = false;
  bool died_unexplained_ = false;
  std::shared_ptr<ChildProcess> process_;
  std::vector<std::shared_ptr<SharedMemory>> results_;
  std::vector<Known> known_;  // By ring number.
  std::deque<Unsent> unsent_;
};

}  // namespace spectrad
