// The workers of one configuration: their processes, the supervisor over them, and the memory that
// only they need, which is the derived rings and the slab stores. A worker loads its plans once, so
// other plans take another group. The engine calls it, on its own thread.
#pragma once

#include <functional>

#include "daemon/engine/supervisor.hpp"
#include "daemon/engine/worker_process.hpp"

struct pollfd;

namespace spectrad {

// A ring with its memory. It outlives any worker group, and so does the input that fills it.
struct SharedRing {
  SharedRing(const RingPlan& plan, std::function<void()> wake)
      : memory(SharedPlan::ring_for(plan)),
        ring(plan, memory->data(), std::move(wake), memory->file().get()) {}

  std::shared_ptr<const SharedMemory> memory;
  Ring ring;
};

// These are called on the engine's thread, so none may block.
struct Receiver {
  std::function<void(const DeliveryPointer&)> deliver;
  std::function<void()> forewarn;  // Under a light load, results are about to come.
  // From that sample on, results have this description.
  std::function<void(const Description&, SampleIndex)> switch_to;
  std::shared_ptr<const Description> opened_with;  // Only if it is new, and has had no delivery.
};

struct StreamSetup {
  using Receivers = std::vector<Receiver>;

  std::vector<RevisionPointer> revisions;         // Their tasks have been fitted to the hardware.
  std::shared_ptr<SharedRing> ring;               // The input's.
  std::vector<std::vector<Receivers>> receivers;  // By ring, then by product.
  Kept kept;

  const StreamPlan& plan() const { return revisions.front()->plan; }
};

using Observers = std::vector<std::function<void(const TaskRecord&)>>;
using Processes = std::vector<std::shared_ptr<ChildProcess>>;

class WorkerGroup final : Supervisor::Workers {
 public:
  // It cuts no stream until that is opened or succeeds another, and starts no worker until a turn.
  WorkerGroup(Hardware hardware, std::vector<StreamSetup> setups, const Observers& observers);

  // Reports bytes done and bytes in all.
  void take_pages(const std::function<void(Count, Count)>& progress) const;

  const Hardware& hardware() const { return hardware_; }
  Supervisor& supervisor() { return supervisor_; }
  Dispatcher& dispatcher() { return supervisor_.dispatcher(); }
  const std::vector<StreamSetup>& setups() const { return setups_; }
  void reroute(std::vector<StreamSetup> setups);  // Takes their receivers.
  const SharedPlan& shared(Count stream, Count ring) const {
    return rings_[first_rings_[stream] + ring];
  }

  // Returns when the next is due. Throws Refusal if a device will not take the plans.
  Instant turn();
  void add_descriptors(std::vector<pollfd>& watched) const;
  Instant awake_until() const { return awake_until_; }

  // Closes the workers' channels, and returns their processes. The work in hand becomes gaps.
  Processes dismiss();

  void count_on_from(const std::vector<DeviceStatus>& earlier);
  std::vector<DeviceStatus> devices() const;

 private:
  // A worker that has been given up, until its process has gone.
  struct Unreaped {
    std::shared_ptr<ChildProcess> process;  // Null if it never ran.
    std::string device;
    bool died_unexplained = false;
  };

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
  std::deque<SharedPlan> rings_;    // By number, so the known answer's is the last.
  std::vector<Count> first_rings_;  // The number of each stream's input ring.
  Supervisor supervisor_;
  std::map<WorkerId, WorkerProcess> workers_;
  std::map<WorkerId, Unreaped> unreaped_;
  log::Throttle late_fates_{log::Level::info};
  std::map<std::string, std::shared_ptr<ChildProcess>> quarantine_commands_;  // By device.
  std::vector<DeviceStatus>
      past_;  // Of each device: what earlier worker groups counted, and the times.
  Instant counted_at_;
  Instant last_task_;
  Instant awake_until_;
  bool dismissed_ = false;
};

}  // namespace spectrad
