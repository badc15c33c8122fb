#include "pipeline/cpu/cpu_device.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "pipeline/base/clock.hpp"
#include "pipeline/cpu/fftw.hpp"
#include "pipeline/cpu/fused.hpp"
#include "pipeline/cpu/host_kernel.hpp"
#include "pipeline/cpu/inspect.hpp"
#include "pipeline/cpu/sweep.hpp"
#include "pipeline/cpu/threaded_device.hpp"
#include "pipeline/device/executor.hpp"
#include "pipeline/device/slab_copies.hpp"

namespace spectrad {
namespace {

class CpuBackend final : public Backend {
 public:
  using Backend::Backend;

  DeviceKind kind() const override { return DeviceKind::cpu; }

  std::unique_ptr<Fft> plan_fft(const Transform& transform, Precision precision,
                                Count most_at_once) override {
    return plan_fftw(transform, precision, most_at_once > 1);
  }

  std::unique_ptr<Fused> fuse(const Fusion& fusion, Count /*most_at_once*/) override {
    return fuse_on_cpu(fusion, *this, frame_);
  }

  std::unique_ptr<Kernel> compile(const KernelSource& source) override {
    return compile_for_cpu(source);
  }

  void sweep(const SweepCall& call) override { sweep_on_cpu(call); }
  void find_means(const SweepCall& call) override { find_means_on_cpu(call); }
  void fold(const FoldCall& call) override { fold_on_cpu(call); }
  void inspect(const InspectCall& call) override { inspect_on_cpu(call); }

  void clear(double* sums, Count count, Folding folding) override {
    clear_sums(folding, std::span(sums, count));
  }

  void count_non_finite(const Source& source, Count samples, Count channels,
                        std::uint64_t* count) override {
    *count += count_non_finite_on_cpu(source, samples, channels);
  }

 private:
  std::byte* take(Count bytes) override {
    void* data = std::aligned_alloc(fftw_alignment, round_up(bytes, fftw_alignment));
    // Touching the pages takes them now, rather than in the middle of a task.
    if (data != nullptr) std::memset(data, 0, bytes);
    return static_cast<std::byte*>(data);
  }

  std::function<void(std::byte*)> releaser() const override { return std::free; }

  void copy_in(std::byte* destination, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, destination);
  }

  Scratch frame_;
};

class CpuDevice final : public Device {
 public:
  CpuDevice(const RoutineKernels& routines, std::optional<Count> memory_cap)
      : backend_(memory_cap),
        executor_(backend_, routines, device_traits(DeviceKind::cpu, memory_cap).batch_bytes),
        times_(device_traits(DeviceKind::cpu, memory_cap).slots) {}

  void load(Count stream, std::shared_ptr<const PlanVersions> plans, StreamMemory memory) override {
    executor_.load(stream, std::move(plans));
    for (const ProductPlan& product : executor_.plan(stream).products) {
      for (const Round& round : product.rounds) {
        if (round.source != Round::samples) backend_.grow(slab_, round.input_bytes);
      }
    }
    memories_[stream] = memory;
  }

  void submit(const Task& task, const Leg& leg, Count slot) override {
    const auto now = [] { return Clock::now().time_since_epoch().count(); };
    const StreamMemory& memory = memories_.at(task.stream);
    const RingPlan& plan = executor_.plan(task.stream);
    TaskTimes& times = times_[slot];
    if (leg.index == 0) times = {};
    TaskInput input = TaskInput::in_place(memory.input(task), task, plan);
    if (task.kind == Task::Kind::slab && !task.reads_samples()) {
      times.upload.first = now();
      input = gather(slab_copies(task, plan, input.data), memory.store.data());
      times.upload.count = now() - times.upload.first;
    }
    std::ranges::copy(memory.earlier_sums(task, plan), memory.slab_buffer(task));
    if (leg.index == 0) {
      times.compute.first = now();
      std::memset(memory.output(task), 0, task.counts_bytes());
    }
    executor_.run(task, leg, input, memory.output(task), memory.slab_buffer(task));
    times.compute.count = now() - times.compute.first;
  }

  TaskTimes wait(Count slot, const Leg& leg, bool /*eagerly*/) override {
    return leg.is_last() ? times_[slot] : TaskTimes{};
  }

  void rehearse_hang() override { std::this_thread::sleep_for(std::chrono::hours(24)); }
  void rehearse_error() override {
    throw std::runtime_error("cannot finish a task: simulated error");
  }

 private:
  TaskInput gather(const std::vector<SlabCopy>& copies, const std::byte* store) {
    for (const SlabCopy& copy : copies) {
      for (Count row = 0; row < copy.rows; ++row) {
        std::memcpy(slab_.get() + copy.to + row * copy.to_pitch,
                    store + copy.from + row * copy.from_pitch, copy.width);
      }
    }
    return {slab_.get()};
  }

  CpuBackend backend_;
  Executor executor_;
  Scratch slab_;
  std::vector<TaskTimes> times_;
  std::map<Count, StreamMemory> memories_;
};

}  // namespace

std::unique_ptr<Device> open_cpu_device(const RoutineKernels& routines,
                                        const DeviceOptions& options) {
  if (options.threads == 1) return std::make_unique<CpuDevice>(routines, options.memory_cap);
  std::vector<std::unique_ptr<Device>> devices(options.threads);
  for (auto& device : devices) {
    device = std::make_unique<CpuDevice>(
        routines,
        options.memory_cap ? std::optional(*options.memory_cap / options.threads) : std::nullopt);
  }
  return run_on_threads(std::move(devices),
                        options.threads * device_traits(DeviceKind::cpu, std::nullopt).slots);
}

double measure_fftw_rate(Count size, std::chrono::duration<double> duration) {
  CpuBackend backend(std::nullopt);
  std::vector<double> values(2 * size);
  for (Count index = 0; index < 2 * size; ++index) values[index] = std::sin(index * index);
  const Buffer original = backend.upload({share(values)}, Precision::single);
  const Buffer input = backend.upload({share(values)}, Precision::single);
  const Buffer output = backend.upload({share(values)}, Precision::single);
  const std::unique_ptr<Fft> fft = plan_fftw({{size}}, Precision::single, false);

  Count points = 0;
  std::chrono::duration<double> spent{};
  while (spent < duration) {
    std::memcpy(input.get(), original.get(), values.size() * sizeof(float));
    const auto start = std::chrono::steady_clock::now();
    fft->run(1, input.get(), output.get());
    spent += std::chrono::steady_clock::now() - start;
    points += size;
  }
  return static_cast<double>(points) / spent.count();
}

}  // namespace spectrad
