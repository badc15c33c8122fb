#include "daemon/engine/memory_budget.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "daemon/engine/region_pool.hpp"

namespace spectrad {
namespace {

Count device_bytes(const StreamPlan& plan, DeviceKind kind, std::optional<Count> cap) {
  const DeviceTraits traits = device_traits(kind, cap);
  Count between_passes = 0;
  for (const ProductPlan& product : plan.products) {
    const Batch batch = choose_batch(plan, product, traits.batch_bytes);
    between_passes = std::max(between_passes, 2 * batch.rows() * product.working_bytes() +
                                                  batch.sums(product) * product.sum_bytes());
  }
  const Count slots = kind == DeviceKind::cuda ? traits.slots : 0;
  return between_passes + slots * (plan.sizes.input_bytes + plan.sizes.output_bytes);
}

}  // namespace

void fit_tasks(StreamPlan& plan, const Hardware& hardware) {
  Count task_bytes = 0;
  for (const DeviceSpec& device : hardware.devices) {
    task_bytes =
        std::max(task_bytes, device_traits(device.kind, hardware.device_memory).task_bytes);
  }
  plan.sizes = choose_task_sizes(plan, task_bytes, std::ssize(hardware.devices));
}

MemoryNeeds memory_needs(const StreamPlan& plan, const Hardware& hardware) {
  MemoryNeeds needs{.ring = plan.ring_bytes};
  for (const DeviceSpec& device : hardware.devices) {
    needs.results +=
        RegionPool::bytes_for(plan, device.slots()) * (hardware.has_standby(device) ? 2 : 1);
    needs.device = std::max(needs.device, device_bytes(plan, device.kind, hardware.device_memory));
  }
  for (const ProductPlan& product : plan.products) {
    // The sum that is growing, and up to two that are being finished.
    needs.results += 3 * plan.layout.channels * product.sum_bytes();
  }
  return needs;
}

Count available_host_memory() {
  Count available = std::numeric_limits<Count>::max();
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (Count kibibytes = 0; word == "MemAvailable:" && meminfo >> kibibytes)
      available = kibibytes * KiB;
  }
  std::ifstream cgroups("/proc/self/cgroup");
  for (std::string line; std::getline(cgroups, line);) {
    if (!line.starts_with("0::/")) continue;
    std::filesystem::path group = "/sys/fs";
    for (const auto& step : "cgroup" / std::filesystem::path(line.substr(4))) {
      group /= step;
      if (Count limit = 0; std::ifstream(group / "memory.max") >> limit) {
        available = std::min(available, limit);
      }
    }
  }
  return available;
}

}  // namespace spectrad
