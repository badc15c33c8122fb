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

// The rows into which a GPU takes interleaved channels apart begin at multiples of so many bytes.
constexpr Count channel_alignment = 16;

// The GPU's memory for those rows.
Count channel_rows_bytes(const RingPlan& plan);

// The least ring in which every product can see a whole frame, beside what other consumers hold.
Count least_ring_bytes(const RingPlan& plan);

// About four seconds of the stream, within bounds.
Count default_ring_bytes(const RingPlan& plan);

// Room for a few blocks, and for the results of as much time as the source's ring holds, if that
// takes no more memory than the source's ring does. That ring has to have its size.
Count derived_ring_bytes(const StreamPlan& stream, const RingPlan& plan);

// For a plan that has its products and its ring. To get several frames, a task may grow to
// `most_bytes`. It leaves `store_bytes` to `lay_out_store`.
TaskSizes choose_task_sizes(const RingPlan& plan, Count task_bytes, Count devices,
                            Count most_bytes = 0);

// Gives each round slab buffers for its tenants' slabs, and `spares` for those that lost workers
// hold.
void lay_out_store(RingPlan& plan, Count spares);

}  // namespace spectrad
