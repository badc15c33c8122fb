#include "daemon/engine/memory_budget.hpp"

#include <algorithm>

#include "daemon/engine/region_pool.hpp"
#include "pipeline/graph/batches.hpp"
#include "pipeline/graph/program_builder.hpp"
#include "pipeline/graph/slabs.hpp"

namespace spectrad {
namespace {

// Enough for every device to lose a worker that never ends, or for a few of them to.
constexpr Count most_spare_slab_buffers = 16;

// Only the device knows whether a fused kernel takes any batch, so the figure allows for either.
Count work_bytes(const PassGraph& graph, DeviceKind kind, Count batch_bytes) {
  std::vector<Batch> batches;
  std::vector<Batch> grown;
  std::vector<const PlannedPass*> fused;
  for (const Branch& root : graph.roots) {
    const Batch batch = batches.emplace_back(choose_batch(graph, root, batch_bytes));
    fused.push_back(fused_to_end(root, kind));
    grown.push_back(fused.back() != nullptr ? grow_batch(graph, root, batch) : batch);
  }
  return std::max(WorkMemory(graph, batches, decltype(fused)(batches.size())).total(),
                  WorkMemory(graph, grown, fused).total());
}

Count device_bytes(const RingPlan& plan, DeviceKind kind, std::optional<Count> cap) {
  const DeviceTraits traits = device_traits(kind, cap);
  const PassGraph graph(plan);
  const TaskSizes& sizes = plan.sizes;
  // A CPU works in place, but for the slab that it gathers.
  const Count slots =
      kind == DeviceKind::cuda
          ? traits.slots * (std::min<Count>(2, sizes.run_blocks) * sizes.input_bytes +
                            std::max(sizes.output_bytes, sizes.slab_bytes)) +
                channel_rows_bytes(plan)
          : sizes.slab_bytes;
  Count matrices = 0;
  graph.for_each_pass([&](const PlannedPass& pass, const ProductPlan& /*product*/) {
    if (pass.correlation && kind == DeviceKind::cuda)
      matrices = std::max(matrices, pass.correlation->scratch_bytes(traits.batch_bytes));
  });
  constexpr Count for_known_answer = 32 * KiB;
  return work_bytes(graph, kind, traits.batch_bytes) + table_bytes(graph) + slots + matrices +
         for_known_answer;
}

void size_tasks(RingPlan& plan, const Hardware& hardware) {
  Count task_bytes = 0;
  Count most_bytes = std::numeric_limits<Count>::max();
  for (const DeviceSpec& device : hardware.devices) {
    const DeviceTraits traits = device_traits(device.kind, hardware.device_memory);
    task_bytes = std::max(task_bytes, traits.task_bytes);
    if (!device.fallback) most_bytes = std::min(most_bytes, 8 * traits.task_bytes);
  }
  if (hardware.device_memory) most_bytes = std::min(most_bytes, *hardware.device_memory / 16);
  Count threads = 0;
  for (const DeviceSpec& device : hardware.devices) threads += device.threads;
  plan.sizes = choose_task_sizes(plan, task_bytes, threads, most_bytes);
}

bool fits_whole(RingPlan plan, const ProductPlan& product, const Hardware& hardware) {
  for (const Recipe* recipe : {&product.per_frame, &product.per_result}) {
    for (const Pass& pass : build_program(*recipe)) {
      if (pass.sweep.elements() > limits::whole_frame_samples) return false;
    }
  }
  if (product.footprint.span > limits::whole_frame_samples) return false;
  plan.products = {product};
  size_tasks(plan, hardware);
  return std::ranges::all_of(hardware.devices, [&](const DeviceSpec& device) {
    // Only the device knows how much cuFFT wants. For most sizes it is less than this.
    const Count work_area = device.kind == DeviceKind::cuda ? 3 * product.working_bytes() : 0;
    const std::optional<Count> limit = hardware.memory_limit(device);
    return !limit || device_bytes(plan, device.kind, hardware.device_memory) + work_area <= *limit;
  });
}

// The largest that the fastest device likes and that every device can hold, but with a few for
// each of them.
Count choose_slab_bytes(const ProductPlan& product, const Hardware& hardware) {
  Count liked = 0;
  Count possible = product.working_bytes() / (4 * std::ssize(hardware.devices));
  for (const DeviceSpec& device : hardware.devices) {
    liked = std::max(liked, device_traits(device.kind, std::nullopt).slab_bytes);
    possible = std::min(possible, hardware.memory_limit(device).value_or(16 * possible) / 16);
  }
  return std::min(std::max(liked, product.working_bytes() / 1024), possible);
}

void fit_ring(RingPlan& plan, const Hardware& hardware) {
  for (ProductPlan& product : plan.products) {
    if (!product.can_be_cut || product.in_slabs() || fits_whole(plan, product, hardware)) continue;
    cut_into_slabs(product, plan.layout, choose_slab_bytes(product, hardware));
  }
  size_tasks(plan, hardware);
  Count slots = 0;
  for (const DeviceSpec& device : hardware.devices) slots += device.slots();
  lay_out_store(plan, std::min(slots, most_spare_slab_buffers));
}

void add_needs(const RingPlan& plan, const Hardware& hardware, MemoryNeeds& needs) {
  needs.ring += plan.ring_bytes;
  needs.results += plan.sizes.store_bytes;
  for (const DeviceSpec& device : hardware.devices) {
    needs.results +=
        RegionPool::bytes_for(plan, device.slots()) * (hardware.has_standby(device) ? 2 : 1);
    needs.device = std::max(
        needs.device, device.threads * device_bytes(plan, device.kind, hardware.device_memory));
  }
  for (const ProductPlan& product : plan.products) {
    if (product.in_slabs()) continue;  // Its sums are in the store.
    // The sum that is growing, and up to two that are being finished.
    needs.results += 3 * product.sum_channels(plan.layout.channels) * product.sum_bytes();
  }
}

}  // namespace

void fit_tasks(StreamPlan& plan, const Hardware& hardware) {
  for (RingPlan& ring : plan.rings) {
    if (ring.feed) ring.ring_bytes = derived_ring_bytes(plan, ring);
    fit_ring(ring, hardware);
  }
}

MemoryNeeds memory_needs(const StreamPlan& plan, const Hardware& hardware) {
  MemoryNeeds needs;
  for (const RingPlan& ring : plan.rings) add_needs(ring, hardware, needs);
  return needs;
}

}  // namespace spectrad
