// What is known of the tasks that workers run, and of how long such tasks take.
#pragma once

#include "pipeline/base/clock.hpp"
#include "pipeline/graph/task.hpp"

namespace spectrad {

// Never used twice, so nothing that a lost worker says can be taken for its successor's.
enum class WorkerId : std::uint64_t {};

// Tasks of one kind take a time that grows with their points. A run is watched leg by leg, so its
// points are those of one leg.
struct TaskShape {
  TaskShape() = default;
  TaskShape(const Task& task, const RingPlan& plan)
      : stream(task.stream), points(task.cost(plan) / task.leg_count(plan)) {
    const auto mix = [this](Count value) {
      kind = (kind ^ static_cast<std::uint64_t>(value + 1)) * 0x9E3779B97F4A7C15U;
    };
    mix(static_cast<Count>(task.kind));
    mix(task.slab.round);
    for (const Job& job : task.jobs) mix(job.product);
  }

  Count stream = 0;
  std::uint64_t kind = 0;  // A hash of what the task does, and for which products.
  Count points = 0;
  bool may_hold_up_others = false;  // It has a user's kernel, and there are other streams.
};

// What a worker is given.
enum class Duty : std::uint8_t {
  rests,      // Only checks.
  serves,     // The streams' work.
  stands_in,  // The same but for suspects, while its device's own worker is late.
  late,       // Nothing new, and what it has is given to others as well.
};

// A task that a device has finished.
struct TaskRecord {
  std::size_t device = 0;
  TaskId task = 0;
  Task::Kind kind = Task::Kind::block;
  Count stream = 0;  // The number of its ring, as dispatcher.hpp explains.
  Slab slab;
  Range samples;
  TaskTimes times;
  std::string stream_name;  // Empty for the known answer.
};

// A worker's oldest unfinished task.
struct Progress {
  WorkerId worker;
  Instant since;  // When it was sent, or the one before it finished.
  TaskShape shape;
  Count deaths = 0;
  bool is_suspect = false;
};

// Time over points, of the recent tasks. Large tasks count for more, since a small one mostly
// measures overhead.
class Pace {
 public:
  void add(Duration took, Count points, Instant now) {
    constexpr double memory = 0.9;
    seconds_ = seconds_ * memory + Seconds(took).count();
    points_ = points_ * memory + static_cast<double>(points);
    measured_at_ = now;
  }

  Instant measured_at() const { return measured_at_; }

  // Zero before the first task.
  Seconds expect(Count points) const {
    return Seconds(points_ == 0 ? 0 : seconds_ / points_ * static_cast<double>(points));
  }

 private:
  double seconds_ = 0;
  double points_ = 0;
  Instant measured_at_;
};

}  // namespace spectrad
