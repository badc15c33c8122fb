#include "daemon/service/fit.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>

#include "daemon/engine/host_memory.hpp"
#include "daemon/log/log.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/link/numa.hpp"

namespace spectrad {
namespace {

std::string why_not_in_slabs(const StreamConfig& stream) {
  for (const ProductConfig& product : stream.products) {
    const ProductPlan& plan = stream.plan.product(product.place);
    if (plan.in_slabs()) {
      return "; a device holds every table whole, and a few planes across axis 0 and across axis 1";
    }
    if (product.description.axes.size() > 1 && !plan.can_be_cut) {
      return "; frames are cut into slabs only in chains without reshape, kurtosis, or "
             "a stage that filters or mixes channels";
    }
  }
  return "";
}

// A CPU that stands in for missing GPUs has the machine to itself. One that is listed has a core.
void give_threads(std::vector<DeviceSpec>& devices, const Config& config) {
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof(allowed), &allowed);
  const Count spare_cores = config.device_memory ? 1 : std::clamp(CPU_COUNT(&allowed) - 1, 1, 8);
  for (DeviceSpec& device : devices) {
    if (device.kind != DeviceKind::cpu) continue;
    device.threads =
        config.cpu_threads.value_or(config.devices.empty() || device.fallback ? spare_cores : 1);
    if (device.threads > 1) device.model += ", " + plural(device.threads, "thread");
  }
}

}  // namespace

Hardware fit_to_devices(Config& config) {
  Hardware hardware{at(config.devices_place, [&] { return find_devices(config.devices); }),
                    config.device_memory, config.watchdog};
  if (config.watchdog.cpu_fallback && !add_fallback(hardware.devices)) {
    config.warnings.emplace_back("fallback: cpu adds nothing, since a CPU is among the devices");
  }
  for (const DeviceSpec& device : hardware.devices) {
    if (!device.is_exclusive) continue;
    config.warnings.push_back(device.name +
                              " is in exclusive-process mode, so it has no standby, and pauses "
                              "while a reload starts its worker");
  }
  give_threads(hardware.devices, config);
  for (StreamConfig& stream : config.streams) {
    at(fmt::format("{}: stream {}", stream.place, in_quotes(stream.plan.name)),
       [&] { fit_tasks(stream.plan, hardware); });
    const Count needed = memory_needs(stream.plan, hardware).device;
    if (config.device_memory && needed > *config.device_memory) {
      throw Refusal(fmt::format("{}: stream {} needs {} on a device, but device_memory is {}{}",
                                stream.place, in_quotes(stream.plan.name),
                                format_bytes(needed + needed / 500),
                                format_bytes(*config.device_memory), why_not_in_slabs(stream)));
    }
  }
  return hardware;
}

void check_host_memory(const Config& config, const Hardware& hardware, Count held_bytes) {
  const Count cpus = std::ranges::count(hardware.devices, DeviceKind::cpu, &DeviceSpec::kind);
  const Count available = available_host_memory() + held_bytes;
  Count shared = 0;
  Count working = 0;
  for (const StreamConfig& stream : config.streams) {
    const MemoryNeeds needs = memory_needs(stream.plan, hardware);
    shared += needs.ring + needs.results;
    working = std::max(working, needs.device);
    if (shared + cpus * working > available) {
      throw Refusal(fmt::format(
          "{}: stream {} brings the memory needed to {}, with a ring of {} and {} for results, and "
          "{} is available; use a smaller buffer or frame, or fewer channels",
          stream.place, in_quotes(stream.plan.name), format_bytes(shared + cpus * working),
          format_bytes(needs.ring), format_bytes(needs.results), format_bytes(available)));
    }
  }
}

Hardware fit_to_machine(Config& config) {
  Hardware hardware = fit_to_devices(config);
  check_host_memory(config, hardware, 0);
  return hardware;
}

// A CPU device may run anywhere.
void keep_near_gpus(const Hardware& hardware) {
  std::set<int> nodes;
  for (const DeviceSpec& device : hardware.devices) {
    if (!device.fallback) nodes.insert(device.numa_node);
  }
  if (keep_near(nodes))
    log::info("keeping threads and rings near the GPUs, on NUMA node {}",
              fmt::join(nodes, " and "));
}

}  // namespace spectrad
