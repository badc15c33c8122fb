// What a worker needs of a device: plans go in once, then tasks pass through a ring of slots.
#pragma once

#include <optional>
#include <span>

#include "pipeline/device/plan_versions.hpp"
#include "pipeline/graph/task.hpp"

namespace spectrad {

// The shared memory of one stream, which outlives the device.
struct StreamMemory {
  std::span<std::byte> ring;  // With as much of its mirror as a task can reach.
  std::span<std::byte> results;
  std::span<std::byte> store;  // Of slabs. Empty if no frame is cut.

  const std::byte* input(const Task& task) const {
    return (task.reads_samples() ? ring : results).data() + task.input_offset;
  }
  std::byte* output(const Task& task) const { return results.data() + task.output.first; }
  std::byte* slab_buffer(const Task& task) const { return store.data() + task.slab.buffer; }

  // What a slab's output has to hold before it is computed. It is empty for most tasks.
  std::span<const std::byte> earlier_sums(const Task& task, const RingPlan& plan) const {
    if (task.slab.earlier_sums < 0) return {};
    return store.subspan(task.slab.earlier_sums, task.round(plan).slab_bytes());
  }
};

struct DeviceOptions {
  std::optional<Count> memory_cap;

  Count threads = 1;
  bool times_all = false;
};

class Device {
 public:
  virtual ~Device() = default;

  // Takes all the memory that the stream's tasks will need. Throws Refusal if it is not there.
  virtual void load(Count stream, std::shared_ptr<const PlanVersions> plans,
                    StreamMemory memory) = 0;

  virtual void finish_loading() {}

  // Starts one leg of a task in a free slot. All of a task's legs come one after the other, with
  // the same slot. They finish in the order in which they were submitted.
  virtual void submit(const Task& task, const Leg& leg, Count slot) = 0;

  // Sleeps until the leg is done. After the last, the task's output is in host memory, and the
  // times are valid. Called from another thread than `submit`. With `eagerly`, it may spend a
  // little processor time to return sooner.
  virtual TaskTimes wait(Count slot, const Leg& leg, bool eagerly) = 0;

  // For drills: keep later tasks from finishing, and throw what a broken device would.
  virtual void rehearse_hang() = 0;
  virtual void rehearse_error() = 0;
};

}  // namespace spectrad
