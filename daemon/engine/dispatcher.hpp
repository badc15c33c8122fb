// Hands the streams' work to the workers, and takes it back from those that are lost.
// It does no I/O and reads no clock, so that it runs the same under a simulation.
#pragma once

#include <deque>
#include <map>

#include "daemon/engine/region_pool.hpp"
#include "daemon/engine/result_order.hpp"

namespace spectrad {

// Never used twice, so nothing that a lost worker says can be taken for its successor's.
enum class WorkerId : std::uint64_t {};

using ResultMemories = std::vector<std::shared_ptr<std::byte>>;  // One for each stream.

class Dispatcher {
 public:
  struct Assignment {
    WorkerId worker;
    Task task;
  };

  struct Outgoing {
    Count stream;
    ResultOrder::Outgoing item;
  };

  void add_stream(const StreamPlan& plan, Ring& ring);
  void add_worker(WorkerId id, Count slots, const ResultMemories& memories);

  // Its unfinished tasks will be handed out again. Returns how many they are.
  Count remove_worker(WorkerId id);

  // False, and without effect, unless `task` is that worker's oldest.
  bool finish(WorkerId id, TaskId task, Instant now);

  std::vector<Assignment> assign(Instant now);
  std::vector<Outgoing> deliveries(Instant now);
  void hand_back(Count stream, ResultOrder::Ticket ticket);

  // Every segment that the inputs have ended has been delivered and handed back.
  bool drained() const;
  const ResultOrder& order(Count stream) const { return streams_[stream].order; }

 private:
  struct Stream {
    Stream(const StreamPlan& its_plan, Ring& its_ring)
        : plan(its_plan), ring(its_ring), cutter(its_plan, its_ring), order(its_plan, its_ring) {}

    const StreamPlan& plan;
    Ring& ring;
    BlockCutter cutter;
    ResultOrder order;
    std::deque<Work> waiting;  // Finishing first, then by block.
    Count running = 0;
  };

  // Time over points, of the recent tasks. Large tasks count for more, since a small one mostly
  // measures overhead.
  struct Pace {
    double seconds = 0;
    double points = 0;
    Instant measured_at;
  };

  struct Running {
    Work work;
    Region region;
    Seconds expected;
  };

  struct Worker {
    Count slots;
    std::vector<std::shared_ptr<RegionPool>> pools;
    std::vector<Pace> paces;
    std::deque<Running> running;
    Instant oldest_since;

    bool has_slot() const { return std::ssize(running) < slots; }
    Seconds expect(Count stream, Count points, Instant now) const;
  };

  using Workers = std::map<WorkerId, Worker>;

  std::optional<Assignment> assign_one(Count stream, Instant now);
  BlockCutter::Appetite appetite(Count stream) const;
  Workers::iterator choose_worker(const Work& work, Instant now);
  Task start(Worker& worker, Work work, Instant now);
  void enqueue(Count stream, Work work);

  std::deque<Stream> streams_;
  Workers workers_;
  Count next_stream_ = 0;
  TaskId next_task_ = 1;
};

}  // namespace spectrad
