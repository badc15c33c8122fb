// Runs tasks on a backend. Every kind of device uses it, so they cannot differ in which frames go
// where. It belongs to the one thread that submits that device's work.
#pragma once

#include <map>

#include "pipeline/device/pass_runner.hpp"

namespace spectrad {

// A task's input, where the device can read it.
struct TaskInput {
  const std::byte* data = nullptr;
  // Where it reads samples, how they lie there:
  SampleLayout layout;
  Count first_channel = 0;   // The task's first channel is this one of the layout.
  Count origin = 0;          // `data` begins with this sample, counted as the task's are.
  bool has_one_run = false;  // All of a channel's samples follow each other.

  // The input as it lies in the ring.
  static TaskInput in_place(const std::byte* data, const Task& task, const RingPlan& plan) {
    return {data, plan.layout, task.channels.first};
  }
};

class Executor {
 public:
  Executor(Backend& backend, const RoutineKernels& routines, Count batch_bytes)
      : backend_(backend), loader_(backend, routines, batch_bytes) {}

  void load(Count ring, std::shared_ptr<const PlanVersions> versions) {
    rings_[ring] = loader_.load(std::move(versions));
  }

  // For its sizes and shapes, which are the same in every version.
  const RingPlan& plan(Count ring) const { return rings_.at(ring).first->plan; }

  // `output` begins with the task's counts, which the caller has cleared before the first leg. A
  // slab's values go to `slab`, and only its counts to `output`.
  void run(const Task& task, const Leg& leg, const TaskInput& input, std::byte* output,
           std::byte* slab);

 private:
  void run_jobs(const Task& task, const Leg& leg, std::span<const Job* const> jobs,
                const TaskInput& input, std::byte* output);
  void run_slab(const Task& task, const TaskInput& input, std::byte* output, std::byte* slab);
  static Frames frames_of(const PassRunner& passes, const Job& job, const TaskInput& input);

  Backend& backend_;
  Loader loader_;
  std::map<Count, LoadedRing> rings_;
};

}  // namespace spectrad
