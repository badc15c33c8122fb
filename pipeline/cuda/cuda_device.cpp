#include "pipeline/cuda/cuda_device.hpp"

#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <random>
#include <utility>

#include "pipeline/cuda/cuda_backend.hpp"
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
  CudaDevice(const DeviceTraits& traits, const DeviceOptions& options)
      : backend_(options.memory_cap),
        executor_(backend_, traits.batch_bytes),
        slots_(traits.slots),
        times_all_(options.times_all) {}

  void load(Count stream, RingPlan plan, StreamMemory memory) override {
    for (Slot& slot : slots_) {
      backend_.grow(slot.input, plan.sizes.input_bytes);
      backend_.grow(slot.output,
                    std::max(plan.sizes.output_bytes, slab_offset + plan.sizes.slab_bytes));
    }
    executor_.load(stream, std::move(plan));
    pinned_.emplace_back(memory.ring);
    pinned_.emplace_back(memory.results);
    if (!memory.store.empty()) pinned_.emplace_back(memory.store);
    memories_[stream] = memory;
  }

  void finish_loading() override { backend_.finish_loading(); }

  void submit(const Task& task, Count slot_index) override {
    Slot& slot = slots_[slot_index];
    const Count stands_for = draw_for_timing();
    slot.stopwatch.reset(stands_for > 0 ? anchor() : nullptr, stands_for);
    TaskInput input;
    slot.enqueue(Stopwatch::upload, uploads_, [&] { input = upload(task, slot); });
    slot.uploaded.order(uploads_, backend_.stream());
    slot.enqueue(Stopwatch::compute, backend_.stream(), [&] {
      check(cudaMemsetAsync(slot.output.get(), 0, task.counts_bytes(), backend_.stream().get()),
            "clear a task's counts");
      executor_.run(task, input, slot.output.get(), slot.output.get() + slab_offset);
    });
    slot.computed.order(backend_.stream(), downloads_);
    slot.enqueue(Stopwatch::download, downloads_, [&] { download(slot, task); });
    slot.finished.record(downloads_);
  }

  TaskTimes wait(Count slot, bool eagerly) override {
    const Instant patience = Clock::now() + (eagerly ? eager_wait : Duration{});
    while (Clock::now() < patience && !slots_[slot].finished.has_passed()) {
    }
    slots_[slot].finished.wait();
    return slots_[slot].stopwatch.read();
  }

  void rehearse_hang() override { launch_spin(backend_.stream().get()); }
  void rehearse_error() override { check(cudaErrorLaunchFailure, "finish a task"); }

 private:
  static constexpr Count slab_offset = output_alignment;  // After the counts of its one job.

  struct Slot {
    Scratch input;
    Scratch output;
    CudaEvent uploaded;
    CudaEvent computed;
    CudaEvent finished{cudaEventBlockingSync | cudaEventDisableTiming};
    Stopwatch stopwatch;

    // Nsight shows the range, and ties to it the GPU's work that was queued within it.
    template <class Work>
    void enqueue(Stopwatch::Part part, const CudaStream& stream, Work work) const {
      nvtxRangePushA(std::array{"upload", "compute", "download"}.at(part));
      stopwatch.time(part, stream, work);
      nvtxRangePop();
    }
  };

  // Timing every task costs a GPU that is limited by compute a twentieth of its speed. They are
  // drawn at random, since the kinds of task can come in a rhythm.
  Count draw_for_timing() {
    constexpr Count one_in = 16;
    const Instant now = Clock::now();
    if (now - std::exchange(last_task_, now) > light_load_pause || times_all_) return 1;
    return dice_() % one_in == 0 ? one_in : 0;
  }

  const std::shared_ptr<const Anchor>& anchor() {
    if (!anchor_ || anchor_->is_stale()) anchor_ = std::make_shared<Anchor>(anchoring_);
    return anchor_;
  }

  TaskInput upload(const Task& task, const Slot& slot) {
    const RingPlan& plan = executor_.plan(task.stream);
    const std::byte* source = memories_.at(task.stream).input(task);
    if (task.kind == Task::Kind::finish) {
      const ProductPlan& product = plan.products[task.jobs.front().product];
      upload_bytes(slot.input.get(), source,
                   product.sum_channels(task.channels.count) * product.sum_bytes());
      return {slot.input.get()};
    }
    if (!task.reads_samples()) {
      const std::byte* store = memories_.at(task.stream).store.data();
      for (const SlabCopy& copy : slab_copies(task, plan, source)) {
        check(cudaMemcpy2DAsync(slot.input.get() + copy.to, copy.to_pitch, store + copy.from,
                                copy.from_pitch, copy.width, copy.rows, cudaMemcpyHostToDevice,
                                uploads_.get()),
              "upload a slab");
      }
      return {slot.input.get()};
    }
    if (plan.sizes.gathered) return gather(task, plan.layout, source, slot.input.get());
    upload_bytes(slot.input.get(), source,
                 plan.layout.bytes_of(round_up(task.samples.end(), plan.layout.granule_samples())));
    return TaskInput::in_place(slot.input.get(), task, plan);
  }

  // Uploads just the task's samples of the task's channels, each channel in one piece. The range is
  // widened to whole bytes, on which every run begins too.
  TaskInput gather(const Task& task, const SampleLayout& layout, const std::byte* granules,
                   std::byte* destination) {
    const SampleFormat& format = layout.format;
    const Count run = layout.planar;
    const Count first = round_down(task.samples.first, format.byte_step());
    const Range samples{first, round_up(task.samples.end(), format.byte_step()) - first};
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
                                uploads_.get()),
              "upload planar samples");
      }
      sample += count;
    }
    return {destination, {format, channels, samples.count}, 0, samples.first};
  }

  void upload_bytes(std::byte* destination, const std::byte* source, Count bytes) {
    check(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyHostToDevice, uploads_.get()),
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
    check(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDeviceToHost, downloads_.get()),
          "download results");
  }

  CudaBackend backend_;
  Executor executor_;
  CudaStream uploads_;
  CudaStream downloads_;
  CudaStream anchoring_;
  std::shared_ptr<const Anchor> anchor_;
  std::vector<Slot> slots_;
  const bool times_all_;
  std::minstd_rand dice_;
  Instant last_task_;
  std::vector<PinnedRange> pinned_;
  std::map<Count, StreamMemory> memories_;
};

}  // namespace

std::unique_ptr<Device> open_cuda_device(const DeviceOptions& options) {
  keep_near({numa_node_of(pci_address(0))});
  // CUDA's default is to spin while it waits.
  check(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync), "open the GPU");
  return std::make_unique<CudaDevice>(device_traits(DeviceKind::cuda, options.memory_cap), options);
}

}  // namespace spectrad
