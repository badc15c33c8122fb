// Chooses how large a stream's ring, blocks, tasks and batches are.
#pragma once

#include <algorithm>
#include <optional>

#include "pipeline/graph/plan.hpp"

namespace spectrad {

enum class DeviceKind : std::uint8_t { cpu, cuda };

struct DeviceName {
  DeviceKind kind = DeviceKind::cpu;
  Count index = 0;

  bool operator==(const DeviceName&) const = default;
};

struct DeviceTraits {
  Count slots;        // Tasks in flight, for each thread of a CPU.
  Count task_bytes;   // Enough to hide a task's overhead, and little enough to keep latency low.
  Count batch_bytes;  // Of the frames that go through a pass together.
  Count slab_bytes;   // Of a slab, if there is memory enough.
};

// `memory_cap` is the most that one worker may take.
DeviceTraits device_traits(DeviceKind kind, std::optional<Count> memory_cap);

// Rings are whole multiples of this, which is a whole number of pages on every Linux.
constexpr Count ring_step = 64 * KiB;

// The least ring in which every product can see a whole frame.
Count least_ring_bytes(const RingPlan& plan);

// About four seconds of the stream, within bounds.
Count default_ring_bytes(const RingPlan& plan);

// For a plan that has its products and its ring. To get several frames, a task may grow to
// `most_bytes`. It leaves `store_bytes` to `lay_out_store`.
TaskSizes choose_task_sizes(const RingPlan& plan, Count task_bytes, Count devices,
                            Count most_bytes = 0);

// Gives each round slab buffers for one frame's slabs, and `spares` for those that lost workers
// hold.
void lay_out_store(RingPlan& plan, Count spares);

// The frames and channels of a product that go through a pass together.
struct Batch {
  Count frames = 1;
  Count channels = 1;
  Count widest = 1;  // The most channels that any pass has.

  Count rows() const { return frames * widest; }
  Count sums(const ProductPlan& product) const {
    return std::max<Count>(1, frames / product.result_frames) * widest;
  }
};

Batch choose_batch(const RingPlan& plan, const ProductPlan& product, Count batch_bytes);

}  // namespace spectrad
