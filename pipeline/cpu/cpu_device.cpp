#include "pipeline/cpu/cpu_device.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "pipeline/cpu/fftw.hpp"
#include "pipeline/cpu/sweep.hpp"
#include "pipeline/device/executor.hpp"

namespace spectrad {
namespace {

class CpuBackend final : public Backend {
 public:
  using Backend::Backend;

  std::unique_ptr<Fft> plan_fft(const Transform& transform, Precision precision,
                                Count /*most_at_once*/) override {
    return plan_fftw(transform, precision);
  }

  void sweep(const SweepCall& call) override { sweep_on_cpu(call); }

  void fill(double* sums, Count count, double value) override { std::fill_n(sums, count, value); }

  void count_non_finite(const Source& source, Count samples, Count channels,
                        std::uint64_t* count) override {
    *count = count_non_finite_on_cpu(source, samples, channels);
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
};

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(std::optional<Count> memory_cap)
      : backend_(memory_cap),
        executor_(backend_, device_traits(DeviceKind::cpu, memory_cap).batch_bytes) {}

  void load(Count stream, StreamPlan plan, StreamMemory memory) override {
    executor_.load(stream, std::move(plan));
    memories_[stream] = memory;
  }

  void submit(const Task& task, Count /*slot*/) override {
    const StreamMemory& memory = memories_.at(task.stream);
    executor_.run(task, TaskInput::in_place(memory.input(task), task, executor_.plan(task.stream)),
                  memory.output(task));
  }

  void wait(Count /*slot*/) override {}

  void rehearse_hang() override { std::this_thread::sleep_for(std::chrono::hours(24)); }
  void rehearse_error() override {
    throw std::runtime_error("cannot finish a task: simulated error");
  }

 private:
  CpuBackend backend_;
  Executor executor_;
  std::map<Count, StreamMemory> memories_;
};

}  // namespace

std::unique_ptr<Device> open_cpu_device(std::optional<Count> memory_cap) {
  return std::make_unique<CpuDevice>(memory_cap);
}

double measure_fftw_rate(Count size, std::chrono::duration<double> duration) {
  CpuBackend backend(std::nullopt);
  std::vector<double> values(2 * size);
  for (Count index = 0; index < 2 * size; ++index) values[index] = std::sin(index * index);
  const Buffer original = backend.upload_table(values, Precision::single);
  const Buffer input = backend.upload_table(values, Precision::single);
  const Buffer output = backend.upload_table(values, Precision::single);
  const std::unique_ptr<Fft> fft = plan_fftw({{size}}, Precision::single);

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
