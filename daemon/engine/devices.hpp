// Finds the devices that a configuration names. The daemon never loads CUDA, so it asks a worker.
#pragma once

#include <string>
#include <vector>

#include "pipeline/graph/sizing.hpp"
#include "pipeline/graph/supervision.hpp"
#include "pipeline/link/child_process.hpp"

namespace spectrad {

struct DeviceSpec {
  std::string name;
  DeviceKind kind = DeviceKind::cpu;
  std::string uuid;
  std::string model;
  Count memory_bytes = 0;  // Of a GPU.
  int numa_node = -1;
  std::string pci_address;
  bool is_exclusive = false;  // Its compute mode lets only one process use it.
  Count threads = 1;          // Of a CPU.
  bool fallback = false;

  // The same for all entries that name one GPU.
  const std::string& identity() const { return uuid.empty() ? name : uuid; }
  Count slots() const { return device_traits(kind, std::nullopt).slots * threads; }

  // The worker program, seeing this device alone.
  Command worker_command(std::vector<std::string> arguments) const;

  bool operator==(const DeviceSpec&) const = default;
};

struct Hardware {
  std::vector<DeviceSpec> devices;
  std::optional<Count> device_memory;
  WatchdogSettings watchdog;

  bool has_standby(const DeviceSpec& device) const {
    return !device.fallback && !device.is_exclusive &&
           watchdog.standby.value_or(device.kind == DeviceKind::cuda);
  }

  // `action` is what the device needs: "reset", "reboot" or "unknown".
  Command quarantine_command(const DeviceSpec& device, const std::string& reason,
                             const std::string& action) const;

  // The most that one worker, or one of its threads, can take there. None for a CPU without
  // `device_memory`.
  std::optional<Count> memory_limit(const DeviceSpec& device) const;

  bool operator==(const Hardware&) const = default;
};

struct Gpus {
  std::vector<DeviceSpec> found;
  std::string why_none = "the driver lists none";
};

Gpus find_gpus();
std::string worker_program(DeviceKind kind);

// Has each kind of device compile the stream's kernels. Throws Refusal for the first that fails.
void try_kernels(const RingPlan& plan, const Hardware& hardware);

// Adds a CPU that serves only while no GPU can, unless there is a CPU already.
bool add_fallback(std::vector<DeviceSpec>& devices);

// No names means every GPU, or else the CPU with a warning. Throws Refusal for a missing device.
std::vector<DeviceSpec> find_devices(const std::vector<DeviceName>& names);

}  // namespace spectrad
