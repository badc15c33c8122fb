// Finds the devices that a configuration names. The daemon never loads CUDA, so it asks a worker.
#pragma once

#include <string>
#include <vector>

#include "daemon/engine/child_process.hpp"
#include "pipeline/plan/sizing.hpp"

namespace spectrad {

struct DeviceSpec {
  std::string name;
  DeviceKind kind = DeviceKind::cpu;
  std::string uuid;
  std::string model;

  Count slots() const { return device_traits(kind, std::nullopt).slots; }

  // The worker program, seeing this device alone.
  Command worker_command(std::vector<std::string> arguments) const;
};

// No names means every GPU, or else the CPU with a warning. Throws Refusal for a missing device.
std::vector<DeviceSpec> find_devices(const std::vector<DeviceName>& names);

}  // namespace spectrad
