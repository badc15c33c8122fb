// The rings, the workers' processes, and the thread that moves work between them. `serve`,
// `process` and `bench` all drive this; only their inputs and outputs differ.
//
// The thread holds `mutex_` except while it sleeps, and never waits for a worker or an output.
// Inputs and outputs reach it through the rings and `returned_`, which have locks of their own.
#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "daemon/engine/memory_budget.hpp"
#include "daemon/engine/supervisor.hpp"
#include "daemon/engine/worker_process.hpp"

namespace spectrad {

struct StreamStatus {
  RingStatus ring;
  Count non_finite_samples = 0;
  Count failed_samples = 0;
  std::vector<std::string> switched_off;
  Count results = 0;
  Duration output_delay{};  // How long an output has kept the oldest delivery.
};

struct EngineStatus {
  std::vector<DeviceStatus> devices;
  std::vector<StreamStatus> streams;
};

class Engine final : Supervisor::Workers {
 public:
  // Called on the engine's thread, so it must not block. Every pointer that it keeps has to be
  // gone before the engine is.
  using Receiver = std::function<void(const DeliveryPointer&)>;

  // The plans' tasks have been fitted to the hardware.
  Engine(Hardware hardware, std::vector<StreamPlan> plans);
  ~Engine() override;

  // Under a light load, `forewarning` is called when results are about to come.
  void add_receiver(Count stream, Count product, Receiver receiver,
                    std::function<void()> forewarning = {});

  // Before `start`. It is called on the engine's thread, with each task's times on its device.
  void observe(std::function<void(const TaskRecord&)> observer) {
    observers_.push_back(std::move(observer));
  }

  // Takes the rings' memory, reporting bytes done and bytes in all, and starts the workers.
  void start(const std::function<void(Count, Count)>& progress = {});
  void stop();

  Ring& ring(Count stream) { return rings_[stream]; }

  // Rethrows what has stopped the engine's thread, such as a plan that a device refused.
  void throw_if_failed() const;

  // Every segment that the inputs have ended has left the outputs.
  bool drained() const;

  // Throws Refusal unless a device of that name is running.
  void drill(const std::string& device, Fault fault);

  // None if the engine's thread is stuck.
  std::optional<EngineStatus> status() const;

 private:
  ResultMemories start(WorkerId worker, const DeviceSpec& device) override;
  void send(WorkerId worker, const Task& task) override;
  void rehearse(WorkerId worker, Fault fault) override;
  void kill(WorkerId worker) override;
  void announce_quarantine(const DeviceSpec& device, const std::string& reason) override;

  void run();
  Instant turn();
  void reap();
  void listen_to(WorkerId worker);
  void deliver(Dispatcher::Outgoing outgoing);
  void sleep(std::unique_lock<std::timed_mutex>& lock, Instant at_least, Instant until);
  void wake();

  const Hardware hardware_;
  std::deque<SharedStream> streams_;  // The known answer is the last.
  std::deque<Ring> rings_;
  std::vector<std::vector<std::vector<Receiver>>> receivers_;  // By stream, then product.

  std::map<std::pair<Count, Count>, std::vector<std::function<void()>>> forewarnings_;
  std::vector<std::function<void(const TaskRecord&)>> observers_;

  mutable std::timed_mutex mutex_;
  Supervisor supervisor_;
  std::map<WorkerId, WorkerProcess> workers_;
  std::map<WorkerId, std::shared_ptr<ChildProcess>> unreaped_;  // Null if it never ran.
  std::map<std::string, ChildProcess> quarantine_commands_;     // By device.
  std::vector<Count> results_;
  Instant last_task_;
  Instant awake_until_;
  bool stopping_ = false;
  std::exception_ptr failure_;

  Descriptor wakeup_;
  std::atomic<bool> awake_ = false;
  std::mutex returned_mutex_;
  std::vector<std::pair<Count, ResultOrder::Ticket>> returned_;
  std::thread thread_;
};

}  // namespace spectrad
