// The worker programs' common part: the endless loop over a ring of slots, and their command line.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "pipeline/device/device.hpp"
#include "pipeline/plan/sizing.hpp"

namespace spectrad {

struct WorkerProgram {
  DeviceKind kind;
  std::function<std::unique_ptr<Device>(std::optional<Count> memory_cap)> open;

  // One line for each device: what selects it, a tab, and its model.
  std::function<std::string()> list;

  // The rate that nothing built on this device can pass, in complex 8-bit samples a second.
  std::function<double(Count frame, std::chrono::duration<double> duration)> ceiling;
};

// Takes `serve NAME`, `list` or `ceiling FRAME SECONDS`.
int worker_main(const WorkerProgram& program, std::span<char*> arguments);

}  // namespace spectrad
