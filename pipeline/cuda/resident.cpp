#include "pipeline/cuda/resident.hpp"

#include "pipeline/cuda/cuda_backend.hpp"
#include "pipeline/device/executor.hpp"

namespace spectrad {

double measure_resident_rate(RingPlan plan, std::span<std::byte> memory, Seconds duration) {
  const ProductPlan product = plan.products.front();
  const Count samples = plan.sizes.block_samples = plan.ring_samples();
  Task task{.channels = {0, 1}, .samples = {0, samples}};
  task.add(split_frames(product, {0, product.footprint.frames_within(samples)}), product);

  CudaBackend backend(std::nullopt);
  Executor executor(backend, device_traits(DeviceKind::cuda, std::nullopt).batch_bytes);
  const RingPlan& loaded = executor.load(0, std::move(plan));
  backend.finish_loading();
  const Buffer input = backend.allocate(loaded.ring_bytes);
  const Buffer output = backend.allocate(task.output.count);
  check(cudaMemcpy(input.get(), memory.data(), loaded.ring_bytes, cudaMemcpyHostToDevice),
        "upload samples");
  check(cudaDeviceSynchronize(), "upload samples");
  const auto rate_over = [&](Seconds span) {
    constexpr int at_once = 16;
    Count points = 0;
    const Instant start = Clock::now();
    for (; Clock::now() - start < span; points += at_once * task.cost(loaded)) {
      for (int time = 0; time < at_once; ++time) {
        executor.run(task, TaskInput::in_place(input.get(), task, loaded), output.get(), nullptr);
      }
      backend.stream().synchronize();
    }
    return static_cast<double>(points) / Seconds(Clock::now() - start).count();
  };
  rate_over(duration / 4);
  const double rate = rate_over(duration);
  check(
      cudaMemcpy(memory.data() + loaded.ring_bytes, output.get() + task.jobs.front().output_offset,
                 product.result_bytes(), cudaMemcpyDeviceToHost),
      "download a result");
  return rate;
}

}  // namespace spectrad
