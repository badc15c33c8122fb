#include "pipeline/plan/sizing.hpp"

#include <algorithm>

#include "pipeline/plan/task.hpp"

namespace spectrad {
namespace {

// Shorter runs than this make a poor copy, so their channels are not split between tasks.
constexpr Count shortest_gathered_run = 4 * KiB;

// With this many frames in a partial sum, sending and merging it cost little beside the samples.
constexpr Count frames_per_sum = 16;

// What one sample of one channel adds to a task, in bytes: in, out, or their worth in transforms.
double load_per_sample(const StreamPlan& plan) {
  double output = 0;
  double points = 0;
  for (const ProductPlan& product : plan.products) {
    const auto hop = static_cast<double>(product.footprint.hop);
    output += static_cast<double>(product.result_bytes()) / hop /
              static_cast<double>(product.result_frames);
    points += static_cast<double>(product.footprint.span) / hop;
  }
  return std::max({static_cast<double>(plan.layout.format.bytes()), output, points / 2});
}

Count largest_output(const StreamPlan& plan, const TaskSizes& sizes) {
  Task task{.channels = {0, sizes.channels}};
  for (const ProductPlan& product : plan.products) {
    const Count frames = divide_up(sizes.block_samples, product.footprint.hop);
    const Count partial = product.reduces() ? 1 : 0;
    // A finishing task needs one sum and one result, so it fits too.
    task.add({.head_frames = partial,
              .results = std::max<Count>(1, frames / product.result_frames),
              .tail_frames = partial},
             product);
  }
  return task.output.count;
}

}  // namespace

DeviceTraits device_traits(DeviceKind kind, std::optional<Count> memory_cap) {
  DeviceTraits traits = kind == DeviceKind::cuda ? DeviceTraits{4, 16 * MiB, 64 * MiB}
                                                 : DeviceTraits{2, 2 * MiB, 128 * KiB};
  if (memory_cap) {
    traits.task_bytes = std::clamp<Count>(*memory_cap / 32, 1, traits.task_bytes);
    traits.batch_bytes = std::clamp<Count>(*memory_cap / 16, 1, traits.batch_bytes);
  }
  return traits;
}

Count least_ring_bytes(const StreamPlan& plan) {
  const Count run = plan.layout.run;
  Count samples = run;
  for (const ProductPlan& product : plan.products) {
    const auto [span, hop] = product.footprint;
    samples = std::max(samples, round_up(span + (hop % run == 0 ? 0 : run - 1), run));
  }
  return round_up(samples * plan.layout.sample_bytes(), ring_step);
}

Count default_ring_bytes(const StreamPlan& plan) {
  const double four_seconds =
      4 * plan.sample_rate * static_cast<double>(plan.layout.sample_bytes());
  const Count by_rate =
      plan.sample_rate == 1
          ? 64 * MiB
          : static_cast<Count>(std::clamp<double>(four_seconds, 16 * MiB, 256 * MiB));
  return round_up(std::max(by_rate, 3 * least_ring_bytes(plan)), ring_step);
}

TaskSizes choose_task_sizes(const StreamPlan& plan, Count task_bytes, Count devices) {
  const SampleLayout& layout = plan.layout;
  const Count span = plan.longest_span();
  // Every device needs a few blocks in hand while the input fills others.
  const Count target = std::min(task_bytes, plan.ring_bytes / std::max<Count>(8, 4 * devices));
  const Count task_samples =
      std::max<Count>(1, static_cast<Count>(static_cast<double>(target) / load_per_sample(plan)));

  TaskSizes sizes{.block_samples = std::max<Count>(1, task_samples / layout.channels),
                  .channels = layout.channels};
  if (layout.run * layout.format.bytes() >= shortest_gathered_run) {
    for (const ProductPlan& product : plan.products) {
      const Count wanted = product.footprint.hop * std::min(product.result_frames, frames_per_sum);
      sizes.block_samples =
          std::max(sizes.block_samples, std::min({wanted, task_samples, plan.ring_samples() / 3}));
    }
    sizes.channels =
        std::clamp<Count>(task_samples / std::max(sizes.block_samples, span), 1, layout.channels);
    sizes.gathered = sizes.channels < layout.channels || layout.granule_bytes() > target / 4;
  }

  const Count samples = std::min(sizes.block_samples - 1 + span, plan.ring_samples());
  const Count granules = divide_up(samples + layout.run - 1, layout.run);
  sizes.reach_bytes = std::min(granules * layout.granule_bytes(), plan.ring_bytes);
  sizes.input_bytes =
      sizes.gathered ? samples * sizes.channels * layout.format.bytes() : sizes.reach_bytes;
  for (const ProductPlan& product : plan.products) {
    sizes.input_bytes = std::max(sizes.input_bytes, sizes.channels * product.sum_bytes());
  }
  sizes.output_bytes = largest_output(plan, sizes);
  return sizes;
}

Batch choose_batch(const StreamPlan& plan, const ProductPlan& product, Count batch_bytes) {
  // A row also has a mean of two doubles, which matters when frames are tiny.
  const Count rows = std::max<Count>(1, batch_bytes / std::max<Count>(product.working_bytes(), 16));
  const Count channels = std::min(rows, plan.sizes.channels);
  return {std::min(rows / channels, plan.block_frames(product)), channels};
}

}  // namespace spectrad
