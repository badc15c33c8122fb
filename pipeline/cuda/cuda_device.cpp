#include "pipeline/cuda/cuda_device.hpp"

#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <random>
#include <utility>

#include "pipeline/cuda/cuda_backend.hpp"
#include "pipeline/cuda/deinterleave.hpp"
#include "pipeline/cuda/probe.hpp"
#include "pipeline/cuda/spin.hpp"
#include "pipeline/cuda/stopwatch.hpp"
#include "pipeline/device/executor.hpp"
#include "pipeline/device/slab_copies.hpp"
#include "pipeline/link/numa.hpp"

namespace spectrad {
namespace {

// Uploads, compute and downloads each have a stream, so that one task's upload overlaps the
// compute of the one before and the download of the one before that. A slot therefore holds only
// what crosses PCIe; the buffers between passes and the cuFFT plans exist once.
class CudaDevice final : public Device {
 public:
  CudaDevice(const RoutineKernels& routines, const DeviceTraits& traits,
             const DeviceOptions& options)
      : backend_(options.memory_cap),
        executor_(backend_, routines, traits.batch_bytes),
        slots_(traits.slots),
        times_all_(options.times_all) {}

  void load(Count stream, std::shared_ptr<const PlanVersions> plans, StreamMemory memory) override {
    const std::shared_ptr<const PassGraph> graph = plans->newest();
    const RingPlan& plan = graph->plan;
    for (Slot& slot : slots_) {
      backend_.grow(slot.inputs[0], plan.sizes.input_bytes);
      if (plan.sizes.run_blocks > 1) backend_.grow(slot.inputs[1], plan.sizes.input_bytes);
      while (std::ssize(slot.legs_done) < plan.sizes.run_blocks - 1)
        slot.legs_done.emplace_back(sleeps);
      backend_.grow(slot.output,
                    std::max(plan.sizes.output_bytes, slab_offset + plan.sizes.slab_bytes));
    }
    backend_.grow(channel_rows_, channel_rows_bytes(plan));
    executor_.load(stream, std::move(plans));
    pinned_.emplace_back(memory.ring);
    pinned_.emplace_back(memory.results);
    if (!memory.store.empty()) pinned_.emplace_back(memory.store);
    memories_[stream] = memory;
  }

  void finish_loading() override { backend_.finish_loading(); }

  void submit(const Task& task, const Leg& leg, Count slot_index) override {
    Slot& slot = slots_[slot_index];
    if (leg.index == 0) {
      const Instant now = Clock::now();
      const bool after_pause = now - std::exchange(last_task_, now) > light_load_pause;
      const Count stands_for = draw_for_timing(after_pause);
      choose_streams(after_pause && leg.count == 1 && is_small(task));
      slot.stopwatch.reset(stands_for > 0 ? anchor() : nullptr, stands_for);
      slot.timed_leg = static_cast<Count>(dice_()) % leg.count;
    }
    slot.is_timed = leg.index == slot.timed_leg;
    if (leg.index >= 2) slot.legs_done[leg.index - 2].hold_up(*uploads_);
    TaskInput input;
    slot.enqueue(Stopwatch::upload, *uploads_, [&] {
      input = upload(task, leg, slot);
      const std::span sums =
          memories_.at(task.stream).earlier_sums(task, executor_.plan(task.stream));
      if (!sums.empty())
        upload_bytes(slot.output.get() + slab_offset, sums.data(), std::ssize(sums));
    });
    slot.uploaded.order(*uploads_, backend_.stream());
    slot.enqueue(Stopwatch::compute, backend_.stream(), [&] {
      if (leg.index == 0) {
        check(cudaMemsetAsync(slot.output.get(), 0, task.counts_bytes(), backend_.stream().get()),
              "clear a task's counts");
      }
      if (input.layout.is_taken_apart() && !input.has_one_run) input = take_apart(task, leg, input);
      executor_.run(task, leg, input, slot.output.get(), slot.output.get() + slab_offset);
    });
    if (!leg.is_last()) return slot.legs_done[leg.index].record(backend_.stream());
    slot.computed.order(backend_.stream(), *downloads_);
    slot.is_timed = true;
    slot.enqueue(Stopwatch::download, *downloads_, [&] { download(slot, task); });
    slot.finished.record(*downloads_);
  }

  TaskTimes wait(Count slot, const Leg& leg, bool eagerly) override {
    if (!leg.is_last()) {
      slots_[slot].legs_done[leg.index].wait();
      return {};
    }
    const Instant patience = Clock::now() + (eagerly ? eager_wait : Duration{});
    while (Clock::now() < patience && !slots_[slot].finished.has_passed()) {
    }
    slots_[slot].finished.wait();
    TaskTimes times = slots_[slot].stopwatch.read();
    times.legs = leg.count;
    return times;
  }

  void rehearse_hang() override { launch_spin(backend_.stream().get()); }
  void rehearse_error() override { check(cudaErrorLaunchFailure, "finish a task"); }

 private:
  static constexpr Count slab_offset = output_alignment;  // After the counts of its one job.

  static constexpr unsigned sleeps = cudaEventBlockingSync | cudaEventDisableTiming;

  struct Slot {
    std::array<Scratch, 2> inputs;  // The legs of a run take turns with them.
    Range uploaded_bytes;           // Of the task's input, by its latest leg.
    Scratch output;
    CudaEvent uploaded;
    CudaEvent computed;
    CudaEvent finished{sleeps};
    std::vector<CudaEvent> legs_done;  // Of each leg but the last.
    Stopwatch stopwatch;
    Count timed_leg = 0;  // It is drawn at random, since the last is usually short.
    bool is_timed = true;

    // Nsight shows the range, and ties to it the GPU's work that was queued within it.
    template <class Work>
    void enqueue(Stopwatch::Part part, const CudaStream& stream, Work work) const {
      nvtxRangePushA(std::array{"upload", "compute", "download"}.at(part));
      is_timed ? stopwatch.time(part, stream, work) : work();
      nvtxRangePop();
    }
  };

  bool is_small(const Task& task) const {
    const Count samples = executor_.plan(task.stream).layout.bytes_of(task.samples.count);
    return task.kind == Task::Kind::block && samples + task.output.count <= MiB;
  }

  // A small task that comes alone has nothing to overlap with. It is done sooner on one stream.
  void choose_streams(bool uses_one) {
    uploads_ = uses_one ? &backend_.stream() : &own_uploads_;
    downloads_ = uses_one ? &backend_.stream() : &own_downloads_;
  }

  // Timing every task costs a GPU that is limited by compute a twentieth of its speed. They are
  // drawn at random, since the kinds of task can come in a rhythm.
  Count draw_for_timing(bool after_pause) {
    constexpr Count one_in = 16;
    if (after_pause || times_all_) return 1;
    return dice_() % one_in == 0 ? one_in : 0;
  }

  const std::shared_ptr<const Anchor>& anchor() {
    if (!anchor_ || anchor_->is_stale()) anchor_ = std::make_shared<Anchor>(anchoring_);
    return anchor_;
  }

  TaskInput upload(const Task& task, const Leg& leg, Slot& slot) {
    std::byte* destination = slot.inputs.at(leg.index % 2).get();
    const RingPlan& plan = executor_.plan(task.stream);
    const std::byte* source = memories_.at(task.stream).input(task);
    if (task.kind == Task::Kind::finish) {
      const ProductPlan& product = plan.products[task.jobs.front().product];
      upload_bytes(destination, source,
                   product.sum_channels(task.channels.count) * product.sum_bytes());
      return {destination};
    }
    if (!task.reads_samples()) {
      const std::byte* store = memories_.at(task.stream).store.data();
      for (const SlabCopy& copy : slab_copies(task, plan, source)) {
        check(cudaMemcpy2DAsync(destination + copy.to, copy.to_pitch, store + copy.from,
                                copy.from_pitch, copy.width, copy.rows, cudaMemcpyHostToDevice,
                                uploads_->get()),
              "upload a slab");
      }
      return {destination};
    }
    const SampleLayout& layout = plan.layout;
    if (plan.sizes.gathered) return gather(task, leg, layout, source, destination);
    const Count first = round_down(leg.samples.first, layout.granule_samples());
    const Range bytes{
        layout.bytes_of(first),
        layout.bytes_of(round_up(leg.samples.end(), layout.granule_samples()) - first)};
    const Count kept = keep_overlap(slot, leg, bytes);
    upload_bytes(destination + kept, source + bytes.first + kept, bytes.count - kept);
    return {destination, layout, task.channels.first, first};
  }

  // Where long frames overlap, the leg before has brought this one's first bytes. Returns how many.
  Count keep_overlap(Slot& slot, const Leg& leg, Range bytes) {
    const Range before = std::exchange(slot.uploaded_bytes, bytes);
    const Count shared = std::min(before.end(), bytes.end()) - bytes.first;
    if (leg.index == 0 || bytes.first < before.first || shared < MiB) return 0;
    const std::byte* earlier = slot.inputs.at((leg.index + 1) % 2).get();
    check(
        cudaMemcpyAsync(slot.inputs.at(leg.index % 2).get(), earlier + (bytes.first - before.first),
                        shared, cudaMemcpyDeviceToDevice, uploads_->get()),
        "keep overlapping samples");
    return shared;
  }

  // Uploads just the leg's samples of the task's channels, each channel in one piece. The range is
  // widened to whole bytes, on which every run begins too.
  TaskInput gather(const Task& task, const Leg& leg, const SampleLayout& layout,
                   const std::byte* granules, std::byte* destination) {
    const SampleFormat& format = layout.format;
    const Count run = layout.planar;
    const Count first = round_down(leg.samples.first, format.byte_step());
    const Range samples{first, round_up(leg.samples.end(), format.byte_step()) - first};
    const auto [first_channel, channels] = task.channels;
    for (Count sample = samples.first; sample < samples.end();) {
      const Count within = sample % run;
      const Count count = std::min(run - within, samples.end() - sample);
      const std::byte* from = granules + layout.bytes_of(sample - within) +
                              format.bytes_of(first_channel * run + within);
      std::byte* to = destination + format.bytes_of(sample - samples.first);
      if (channels == 1 || (count == run && count == samples.count)) {
        upload_bytes(to, from, format.bytes_of(channels * count));
      } else {
        check(cudaMemcpy2DAsync(to, format.bytes_of(samples.count), from, format.bytes_of(run),
                                format.bytes_of(count), channels, cudaMemcpyHostToDevice,
                                uploads_->get()),
              "upload planar samples");
      }
      sample += count;
    }
    return {destination, {format, channels, samples.count}, 0, samples.first, true};
  }

  TaskInput take_apart(const Task& task, const Leg& leg, const TaskInput& input) {
    const SampleLayout rows =
        launch_deinterleave(input.data, input.layout, leg.samples.end() - input.origin,
                            task.channels, channel_rows_.get(), backend_.stream().get());
    return {channel_rows_.get(), rows, 0, input.origin, true};
  }

  void upload_bytes(std::byte* destination, const std::byte* source, Count bytes) {
    check(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyHostToDevice, uploads_->get()),
          "upload samples");
  }

  void download(const Slot& slot, const Task& task) {
    const StreamMemory& memory = memories_.at(task.stream);
    download_bytes(memory.output(task), slot.output.get(), task.output.count);
    if (task.kind != Task::Kind::slab) return;
    download_bytes(memory.slab_buffer(task), slot.output.get() + slab_offset,
                   task.round(executor_.plan(task.stream)).slab_bytes());
  }

  void download_bytes(std::byte* destination, const std::byte* source, Count bytes) {
    check(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDeviceToHost, downloads_->get()),
          "download results");
  }

  CudaBackend backend_;
  Executor executor_;
  CudaStream own_uploads_;
  CudaStream own_downloads_;
  const CudaStream* uploads_ = nullptr;  // Those of the task in hand.
  const CudaStream* downloads_ = nullptr;
  CudaStream anchoring_;
  std::shared_ptr<const Anchor> anchor_;
  std::vector<Slot> slots_;
  Scratch channel_rows_;
  const bool times_all_;
  std::minstd_rand dice_;
  Instant last_task_;
  std::vector<PinnedRange> pinned_;
  std::map<Count, StreamMemory> memories_;
};

}  // namespace

std::unique_ptr<Device> open_cuda_device(const RoutineKernels& routines,
                                         const DeviceOptions& options) {
  keep_near({numa_node_of(pci_address(0))});
  // CUDA's default is to spin while it waits.
  check(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync), "open the GPU");
  return std::make_unique<CudaDevice>(routines, device_traits(DeviceKind::cuda, options.memory_cap),
                                      options);
}

}  // namespace spectrad
