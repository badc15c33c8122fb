// The thread that moves work between the rings, the workers and the outputs. `serve`, `process`
// and `bench` all drive this; only their inputs and outputs differ.
//
// The thread holds `mutex_` except while it sleeps, and never waits for a worker or an output.
// Inputs and outputs reach it through the rings and `returned_`, which have locks of their own.
//
// A new configuration gets a worker group of its own, beside the one at work. Only when that is
// ready does anything change: each stream then moves to it, as soon as its work in hand is done.
#pragma once

#include <atomic>
#include <set>
#include <thread>

#include "daemon/engine/memory_budget.hpp"
#include "daemon/engine/worker_group.hpp"

namespace spectrad {

struct StreamStatus {
  RingStatus ring;
  Tally tally;
  std::vector<std::string> switched_off;
  Duration output_delay{};  // How long an output has kept the oldest delivery.
  Duration lag{};           // How far the work is behind the source.
  Losses losses;
};

struct EngineStatus {
  std::vector<DeviceStatus> devices;
  std::vector<StreamStatus> streams;
};

class Engine {
 public:
  using AllocationProgress = std::function<void(Count done, Count total)>;

  Engine();
  ~Engine();

  // Before `start`. It is called on the engine's thread, with each task's times on its device.
  void observe(std::function<void(const TaskRecord&)> observer) {
    observers_.push_back(std::move(observer));
  }

  std::shared_ptr<SharedRing> make_ring(const RingPlan& plan);

  // Every delivery that a receiver keeps has to be gone before the engine is.
  void set_up(Hardware hardware, std::vector<StreamSetup> streams);
  void start(const AllocationProgress& progress);
  void stop();

  // For a restart: before `start`, once the input's ring is resumed; and after `stop`.
  void resume(const std::string& stream, const GraphRemainder& remainder, const Kept& same);
  GraphRemainder remainder(const std::string& stream);

  // For the same hardware, plans and rings.
  void reroute(std::vector<StreamSetup> streams);

  // For a change of parameters. `hold` stops the stream at the first sample that it has not
  // received, so that revisions can be made for that sample. `revise` has to follow, even with
  // none.
  StreamVersions versions(const std::string& stream);
  StreamVersions hold(const std::string& stream);
  void revise(const std::string& stream, Count kept, std::span<const RevisionPointer> later);

  // The steps of any other change, in order. Until `accept`, `withdraw` undoes it.
  void propose(Hardware hardware, std::vector<StreamSetup> streams,
               const AllocationProgress& progress);
  bool proposal_is_ready() const;  // Throws Refusal if it never will be.
  void withdraw();
  void accept();
  void input_has_ended(const std::string& stream);  // For each that is removed, or changes rings.
  bool has_moved(const std::string& stream) const;
  void conclude();  // When all have, and no receiver keeps a delivery of a removed stream.

  // Turns into gaps all that the worker group that is leaving, or else the only one, has yet to do.
  void give_up_work();

  // Rethrows what has stopped the engine's thread, such as a plan that a device refused.
  void throw_if_failed() const;

  // Every segment that the inputs have ended has left the outputs.
  bool drained() const;

  // Throws Refusal unless a device of that name is running.
  void drill(const std::string& device, Fault fault);

  // These name a device by its `identity`. An absence outlasts reloads.
  void set_absence(const std::string& device, Absence absence, bool holds);
  bool has_let_go_of(const std::string& device) const;  // No worker's process is left on it.

  // None if the engine's thread is stuck.
  std::optional<EngineStatus> status() const;

  // It grows soon after each call, unless the engine's thread is stuck.
  Count probe();

 private:
  // Where a stream is at work. Its deliveries find their way back by this.
  struct Home {
    WorkerGroup* group = nullptr;  // Null once the stream is gone.
    Count index = 0;

    StreamState& state() const { return group->dispatcher().stream(index); }
    const StreamSetup& setup() const { return group->setups()[index]; }
  };

  struct Move {
    std::optional<Count> to;  // In the new worker group.
    bool keeps_ring = false;
    bool input_has_ended = false;
  };

  void run();
  Instant turn();
  Instant work(WorkerGroup& group);
  bool try_move(const std::string& stream, const Move& move);
  bool try_parting(StreamState& earlier, const StreamSetup& next);
  void apply_absences();
  void settle(Count index);
  void deliver(WorkerGroup& group, Dispatcher::Outgoing outgoing);
  void kill(const Processes& processes);
  void sleep(std::unique_lock<std::timed_mutex>& lock, Instant at_least, Instant until);
  void wake();

  Observers observers_;

  mutable std::timed_mutex mutex_;
  std::unique_ptr<WorkerGroup> group_;
  std::unique_ptr<WorkerGroup> proposed_;
  std::unique_ptr<WorkerGroup> leaving_;
  std::optional<std::string> refusal_;  // Of the proposal.
  std::map<std::string, std::shared_ptr<Home>> homes_;
  std::map<std::string, Move> moves_;  // Those yet to be made.
  Instant accepted_at_;
  Processes killed_;
  std::map<std::string, std::set<Absence>> absences_;
  std::set<std::string> awaited_;  // Exclusive devices, that the newest group has yet to get.
  bool stopping_ = false;
  std::exception_ptr failure_;

  Descriptor wakeup_;
  std::atomic<bool> awake_ = false;
  std::atomic<Count> turns_ = 0;
  std::mutex returned_mutex_;
  std::vector<std::pair<std::shared_ptr<Home>, Loans::Ticket>> returned_;
  std::vector<std::unique_ptr<Parts>> unused_parts_;  // Only the engine's thread may free them.
  std::thread thread_;
};

}  // namespace spectrad
