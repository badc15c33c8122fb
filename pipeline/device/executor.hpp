// Runs a task as batches of passes on a backend. Every device shares this, so they cannot differ
// in which frames go where.
#pragma once

#include <array>
#include <map>

#include "pipeline/device/backend.hpp"
#include "pipeline/plan/sizing.hpp"
#include "pipeline/plan/task.hpp"

namespace spectrad {

// A task's input, where the device can read it.
struct TaskInput {
  const std::byte* data = nullptr;
  // For a block, how its samples lie there:
  SampleLayout layout;
  Count first_channel = 0;  // The task's first channel is this one of the layout.
  Count origin = 0;         // `data` begins with this sample, counted as the task's are.

  // The input as it lies in the ring.
  static TaskInput in_place(const std::byte* data, const Task& task, const StreamPlan& plan) {
    return {data, plan.layout, task.channels.first};
  }
};

class Executor {
 public:
  Executor(Backend& backend, Count batch_bytes) : backend_(backend), batch_bytes_(batch_bytes) {}

  const StreamPlan& load(Count stream, StreamPlan plan);
  const StreamPlan& plan(Count stream) const { return streams_.at(stream).plan; }

  void run(const Task& task, const TaskInput& input, std::byte* output);

 private:
  struct LoadedPass {
    Sweep sweep;
    Buffer weights;
    Fft* fft = nullptr;
    Count transforms_per_frame = 0;
    Count output_reals = 0;
  };
  using LoadedProgram = std::vector<LoadedPass>;

  struct LoadedProduct {
    const ProductPlan* plan;
    Batch batch;
    LoadedProgram per_frame;
    LoadedProgram per_result;
  };

  struct LoadedStream {
    StreamPlan plan;
    Buffer gains;
    std::vector<LoadedProduct> products;
  };

  struct PlannedFft {
    Transform transform;
    Precision precision;
    Count most_at_once;
    std::unique_ptr<Fft> fft;
  };

  // Some channels of a job, few enough for a batch.
  struct Lane {
    const LoadedProduct& product;
    Range channels;  // Counted from the task's first.
    Count task_channels;
  };

  LoadedProgram load(const Program& program, Precision precision, Count rows);
  Fft* plan_fft(const Transform& transform, Precision precision, Count most_at_once);

  void run_frames(const Lane& lane, const Job& job, Source samples, std::byte* output);
  void store_frames(const Lane& lane, Source& samples, Count frames, std::byte* results);
  void sum_frames(const Lane& lane, Source& samples, Count sums, Count sum_frames, Target target);
  void finish_sums(const Lane& lane, const std::byte* sums, Count count, Count sum_frames,
                   std::byte* results);
  void run_passes(const Lane& lane, const LoadedProgram& program, Source source, Count frames,
                  const Target& target);

  Backend& backend_;
  Count batch_bytes_;
  std::array<Scratch, 2> frames_;
  Scratch sums_;
  Scratch totals_;
  std::vector<PlannedFft> ffts_;
  std::map<Count, LoadedStream> streams_;
};

}  // namespace spectrad
