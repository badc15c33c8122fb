// Hands the streams' work to the workers, and takes it back from those that are lost.
// It does no I/O and reads no clock, so that it runs the same under a simulation. The supervisor
// calls it, on the engine's thread.
//
// Workers know nothing of streams. They load the plans of all the streams' rings under consecutive
// numbers, and that of the known answer last. A task names its ring by that number.
#pragma once

#include <deque>
#include <map>

#include "daemon/engine/progress.hpp"
#include "daemon/engine/region_pool.hpp"
#include "daemon/engine/stream_state.hpp"

namespace spectrad {

using ResultMemories = std::vector<std::shared_ptr<std::byte>>;  // By ring number.

class Dispatcher {
 public:
  struct Assignment {
    WorkerId worker;
    Task task;
    std::optional<WorkerId> repeats;  // The late worker that has the same task.
  };

  struct Outgoing {
    Count stream;
    ResultOrder::Outgoing item;
  };

  struct Finished {
    TaskShape shape;
    Duration took;
    TaskRecord record;
    bool is_check = false;
    bool is_needless = false;  // Another worker had finished the same.
    bool wrong = false;        // Known only of a check.
  };

  // Work that has become a gap.
  struct Condemned {
    Count ring;  // Its number.
    Count product;
    Range samples;
    Count deaths;  // Of workers that ran it alone.
    bool switched_off;
  };

  struct Loss {
    Count unfinished = 0;  // Tasks that will be handed out again.
    Count repeated = 0;    // Those that another worker has, or has finished.
    bool ran_suspect = false;
    std::optional<Condemned> condemned;
  };

  // `memories` has one for each ring of the plan.
  void add_stream(std::span<const RevisionPointer> revisions, Ring& input,
                  std::span<const RingMemory> memories);
  void add_worker(WorkerId id, Count device, Count slots, const ResultMemories& memories);

  // Any worker can be checked, whatever its duty.
  void set_duty(WorkerId id, Duty duty);
  void check(WorkerId id);

  // With `blame`, the tasks that it was running come under suspicion.
  Loss remove_worker(WorkerId id, bool blame, const Incident& incident, Instant now);

  // Removes every worker. All work in hand, and all that is cut from now on, becomes a gap.
  void give_up();

  // A worker that was removed can no longer write anywhere.
  void reaped(WorkerId id) { haunted_.erase(id); }
  void forget_lost_workers() { haunted_.clear(); }  // Once nothing more will be assigned.

  // None, and without effect, unless `task` is that worker's oldest.
  std::optional<Finished> finish(WorkerId id, TaskId task, Instant now);

  // The same, when the task has finished one of its legs, and has more.
  std::optional<Finished> advance(WorkerId id, TaskId task, Instant now);

  std::vector<Assignment> assign(Instant now);
  std::vector<Outgoing> deliveries(Instant now);
  void hand_back(Count stream, Loans::Ticket ticket) { streams_[stream].hand_back(ticket); }

  // True if the last `deliveries` gave results to a derived ring, so that `assign` is due again.
  bool has_fed() const { return has_fed_; }

  std::vector<Progress> progress() const;

  // Every segment that the inputs have ended has been delivered and handed back.
  bool drained() const;
  StreamState& stream(Count index) { return streams_[index]; }
  const StreamState& stream(Count index) const { return streams_[index]; }

  // These take a ring's number.
  Count check_ring() const { return std::ssize(rings_); }  // The known answer's.
  const RingPlan& plan(Count ring) const;
  Count stream_of(Count ring) const { return rings_[ring].stream; }
  Count index_in_stream(Count ring) const { return rings_[ring].index; }

 private:
  // Each finished task earns a part of a repeat, and so many can be saved up.
  static constexpr double repeats_per_task = 0.04;
  static constexpr double most_repeats_at_once = 64;

  struct Running {
    Work work;
    Region region;
    Region slab_buffer;
    Seconds expected;

    // A late worker's task also runs on another, which is its rival. The first answer counts. The
    // other task is then needless: it may read samples that are gone, but writes only to its
    // region.
    std::optional<TaskId> rival;
    Count rival_deaths = 0;
    bool is_needless = false;
    std::vector<RevisionPointer> revisions;  // Its worker needs them even when it is needless.

    bool can_be_repeated() const;
  };

  struct Worker {
    Count device;
    Count slots;
    Duty duty = Duty::rests;
    std::vector<std::shared_ptr<RegionPool>> pools;
    std::vector<Pace> paces;
    std::deque<Work> own;  // Checks and a suspect, which are for this worker and come first.
    std::deque<Running> running;
    Instant oldest_since;

    bool has_suspect() const;
    bool has_slot() const { return std::ssize(running) < slots; }
    bool takes_work() const {
      return (duty == Duty::serves || duty == Duty::stands_in) && !has_suspect();
    }
  };

  struct NumberedRing {
    RingState* state;
    Count stream;
    Count index;
  };

  using Workers = std::map<WorkerId, Worker>;

  RingState& state(Count ring) const { return *rings_[ring].state; }
  void assign_own(std::vector<Assignment>& assignments, Instant now);
  void repeat_late_work(std::vector<Assignment>& assignments, Instant now);
  Running* rival_of(const Running& running);
  void make_needless(Running& running);
  void take_back(Running& running, const Worker& worker, bool blame, Loss& loss, Instant now);
  std::optional<Assignment> assign_one(Count ring, Instant now);
  bool isolate_suspect(RingState& ring);
  BlockCutter::Appetite appetite(Count ring) const;
  Workers::iterator choose_worker(const Work& work, Instant now);
  Task start(Worker& worker, Work work, Instant now);

  std::deque<StreamState> streams_;
  std::vector<NumberedRing> rings_;
  Workers workers_;
  std::multimap<WorkerId, Region> haunted_;  // Slab buffers that lost workers may yet write to.
  Copier copier_;
  double repeats_left_ = most_repeats_at_once;
  Count next_ring_ = 0;
  TaskId next_task_ = 1;
  bool has_fed_ = false;
};

}  // namespace spectrad
