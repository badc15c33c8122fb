#include "pipeline/cuda/resident.hpp"

#include "pipeline/cuda/cuda_backend.hpp"
#include "pipeline/device/executor.hpp"

namespace spectrad {

double measure_resident_rate(const RoutineKernels& routines, RingPlan plan,
                             std::span<std::byte> memory, Seconds duration) {
  const ProductPlan product = plan.products.front();
  const Count samples = plan.sizes.block_samples = plan.ring_samples();
  plan.sizes.run_blocks = 1;
  Task task{.channels = {0, 1}, .samples = {0, samples}};
  for (const ProductPlan& each : plan.products) {
    Job job = split_frames(each, {0, each.footprint.frames_within(samples)});
    job.product = std::ssize(task.jobs);
    task.add(job, each);
  }
  const Leg leg = task.legs(plan).front();
  const Count task_points = task.jobs.front().frames() * product.footprint.points;

  CudaBackend backend(std::nullopt);
  Executor executor(backend, routines, device_traits(DeviceKind::cuda, std::nullopt).batch_bytes);
  executor.load(0, std::make_shared<PlanVersions>(0, std::move(plan)));
  const RingPlan& loaded = executor.plan(0);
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
    for (; Clock::now() - start < span; points += at_once * task_points) {
      for (int time = 0; time < at_once; ++time) {
        executor.run(task, leg, TaskInput::in_place(input.get(), task, loaded), output.get(),
                     nullptr);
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
