// Runs a task as batches of passes on a backend. Every device shares this, so they cannot differ
// in which frames go where.
#pragma once

#include <array>
#include <map>

#include "pipeline/device/backend.hpp"
#include "pipeline/device/overflow_bound.hpp"
#include "pipeline/device/underflow_checks.hpp"
#include "pipeline/graph/sizing.hpp"
#include "pipeline/graph/task.hpp"

namespace spectrad {

// A task's input, where the device can read it.
struct TaskInput {
  const std::byte* data = nullptr;
  // Where it reads samples, how they lie there:
  SampleLayout layout;
  Count first_channel = 0;  // The task's first channel is this one of the layout.
  Count origin = 0;         // `data` begins with this sample, counted as the task's are.

  // The input as it lies in the ring.
  static TaskInput in_place(const std::byte* data, const Task& task, const RingPlan& plan) {
    return {data, plan.layout, task.channels.first};
  }
};

class Executor {
 public:
  Executor(Backend& backend, Count batch_bytes) : backend_(backend), batch_bytes_(batch_bytes) {}

  const RingPlan& load(Count stream, RingPlan plan);
  const RingPlan& plan(Count stream) const { return streams_.at(stream).plan; }

  // `output` begins with the task's counts, which the caller has cleared. A slab's values go to
  // `slab`, and only its header to `output`.
  void run(const Task& task, const TaskInput& input, std::byte* output, std::byte* slab);

 private:
  struct LoadedPass {
    const Pass* plan;
    std::vector<Buffer> tables;
    Buffer pairs;
    Fft* fft = nullptr;
    Kernel* kernel = nullptr;
    std::unique_ptr<Fused> fused;  // In place of the sweep and the transform,
    bool ends_program = false;     // and perhaps of the last pass too.
    Underflow underflow;           // Of its source.
  };
  using LoadedProgram = std::vector<LoadedPass>;

  struct LoadedProduct {
    const ProductPlan* plan;
    Batch batch;
    UnderflowChecks checks;
    bool can_overflow;
    LoadedProgram per_frame;
    LoadedProgram per_result;
    std::vector<LoadedProgram> rounds;
    Buffer zoom_filter;
    Buffer watched;
    Levels levels;  // For a result that has all its frames.
  };

  struct LoadedStream {
    RingPlan plan;
    Buffer gains;
    Buffer levels;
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
    const Task& task;
    const Job& job;
    RangeFaults* faults;  // Of the job, in the header of the task's output.

    Count result_channels() const { return product.plan->result_channels(task.channels.count); }
  };

  // Frames to be read, and the number of the first in its segment. After a reduction, results.
  struct Frames {
    Source source;
    Count first = 0;
    Count hop = 0;  // In the stream's samples.
    Count channels = 1;
    Count elements = 0;      // That one frame reads from one channel.
    SampleIndex sample = 0;  // The stream's index of the first one.

    void advance(Count count) {
      source.first += count * source.frame_stride;
      first += count;
      sample += count * hop;
    }
  };

  LoadedProduct load(const RingPlan& stream, const ProductPlan& product);
  LoadedProgram load(const Program& program, const UnderflowChecks::OfProgram& checks,
                     Precision precision, Count rows,
                     const std::function<std::optional<Fusion>(std::size_t)>& fusion_at = {});
  Fft* plan_fft(const Transform& transform, Precision precision, Count most_at_once);

  void run_slab(const Lane& lane, const LoadedStream& stream, const TaskInput& input,
                std::byte* slab);
  void run_frames(const Lane& lane, const Job& job, Frames frames, std::byte* output);
  void store_frames(const Lane& lane, Frames& frames, Count count, std::byte* results);
  void sum_frames(const Lane& lane, Frames& frames, Count sums, Count sum_frames, Target target);
  void finish_sums(const Lane& lane, const std::byte* sums, Range results, Count sum_frames,
                   std::byte* output);
  void inspect_results(const Lane& lane, const Job& job, const std::byte* output);
  void inspect(const Lane& lane, const Frames& frames, Count count, Underflow underflow,
               bool counts_overflows = false);
  void mark_results(const Lane& lane, const Job& job, Count frames, std::byte* output);
  void run_per_frame(const Lane& lane, Frames frames, Count count, const Target& target);
  void run_passes(const Lane& lane, const LoadedProgram& program, Frames frames, Count count,
                  const Target& target);
  static Frames frames_of(const Lane& lane, const Job& job, const LoadedStream& stream,
                          const TaskInput& input);
  static void find_tables(const Lane& lane, const LoadedPass& pass, SweepCall& call);
  static KernelCall kernel_call(const Lane& lane, const SweepCall& swept, const Frames& frames);

  Backend& backend_;
  Count batch_bytes_;
  std::array<Scratch, 2> frames_;
  Scratch sums_;
  Scratch totals_;
  Scratch zoomed_;
  Scratch for_zoom_;
  std::vector<PlannedFft> ffts_;
  std::map<std::string, std::unique_ptr<Kernel>> kernels_;  // By their text.
  std::map<Count, LoadedStream> streams_;
};

}  // namespace spectrad
