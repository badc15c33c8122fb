// The workers of one configuration: their processes, and the supervisor over them. A worker loads
// its plans once, so other plans take another worker group.
#pragma once

#include <functional>

#include "daemon/engine/supervisor.hpp"
#include "daemon/engine/worker_process.hpp"

struct pollfd;

namespace spectrad {

// A ring with its memory. It outlives any worker group, and so does the input that fills it.
struct SharedRing {
  SharedRing(const RingPlan& plan, std::function<void()> wake)
      : memory(SharedStream::ring_for(plan)),
        ring(plan, memory->data(), std::move(wake), memory->file().get()) {}

  std::shared_ptr<const SharedMemory> memory;
  Ring ring;
};

// These are called on the engine's thread, so none may block.
struct Receiver {
  std::function<void(const DeliveryPointer&)> deliver;
  std::function<void()> forewarn;              // Under a light load, results are about to come.
  std::function<void(SampleIndex)> switch_at;  // From there on, results are of the new plan.
};

struct StreamSetup {
  RingPlan plan;  // Its tasks have been fitted to the hardware.
  std::shared_ptr<SharedRing> ring;
  std::vector<std::vector<Receiver>> receivers;  // By product.
  Kept kept;
};

using Observers = std::vector<std::function<void(const TaskRecord&)>>;
using Processes = std::vector<std::shared_ptr<ChildProcess>>;

class WorkerGroup final : Supervisor::Workers {
 public:
  // It cuts no stream until that is opened or succeeds another, and starts no worker until a turn.
  WorkerGroup(Hardware hardware, std::vector<StreamSetup> setups, const Observers& observers);

  // Reports bytes done and bytes in all.
  void take_pages(const std::function<void(Count, Count)>& progress) const;

  Supervisor& supervisor() { return supervisor_; }
  Dispatcher& dispatcher() { return supervisor_.dispatcher(); }
  std::vector<StreamSetup>& setups() { return setups_; }
  const SharedStream& shared(Count stream) const { return streams_[stream]; }

  // Returns when the next is due. Throws Refusal if a device will not take the plans.
  Instant turn();
  void add_descriptors(std::vector<pollfd>& watched) const;
  Instant awake_until() const { return awake_until_; }

  // Closes the workers' channels, and returns their processes. The work in hand becomes gaps.
  Processes dismiss();

  void count_on_from(const std::vector<DeviceStatus>& earlier);
  std::vector<DeviceStatus> devices() const;

 private:
  ResultMemories start(WorkerId worker, const DeviceSpec& device) override;
  void send(WorkerId worker, const Task& task) override;
  void rehearse(WorkerId worker, Fault fault) override;
  void kill(WorkerId worker) override;
  void announce_quarantine(const DeviceSpec& device, const std::string& reason) override;

  void reap();
  void listen_to(WorkerId worker);
  void note(TaskRecord record, const TaskTimes& times);

  const Hardware hardware_;
  const Observers& observers_;
  std::vector<StreamSetup> setups_;
  std::deque<SharedStream> streams_;  // The known answer is the last.
  Supervisor supervisor_;
  std::map<WorkerId, WorkerProcess> workers_;
  std::map<WorkerId, std::shared_ptr<ChildProcess>> unreaped_;  // Null if it never ran.
  std::map<std::string, std::shared_ptr<ChildProcess>> quarantine_commands_;  // By device.
  std::vector<DeviceStatus>
      past_;  // Of each device: what earlier worker groups counted, and the times.
  Instant counted_at_;
  Instant last_task_;
  Instant awake_until_;
  bool dismissed_ = false;
};

}  // namespace spectrad
