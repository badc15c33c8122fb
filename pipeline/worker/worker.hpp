// The worker programs' common part: the endless loop over a ring of slots, and their command line.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "pipeline/device/device.hpp"
#include "pipeline/device/kernel_source.hpp"
#include "pipeline/graph/sizing.hpp"

namespace spectrad {

struct WorkerProgram {
  DeviceKind kind;
  std::function<std::unique_ptr<Device>(const DeviceOptions&)> open;

  // Throws Refusal if the kernel would not compile for this kind of device.
  std::function<void(const KernelSource&)> try_kernel;

  // One line for each device: what selects it, its bytes of memory, its NUMA node and its model,
  // between tabs.
  std::function<std::string()> list;

  // The rate that nothing built on this device can pass, in complex 8-bit samples a second.
  std::function<double(Count frame, std::chrono::duration<double> duration)> ceiling;

  // The seconds that bare copies of so many bytes to and from the device take. None for the CPU.
  std::function<double(Count in, Count out, std::chrono::duration<double> duration)> exchange;

  // The points a second of a plan, on samples that are on the device already. None for the CPU.
  std::function<double(RingPlan, std::span<std::byte> memory, std::chrono::duration<double>)>
      resident;

  // The CUDA that the driver supports, or 0 without a driver, and the one that built this program.
  // Each is a number such as 12040 for 12.4. None for the CPU.
  std::function<std::pair<int, int>()> versions;
};

// Takes `serve NAME`, `list`, `versions`, `compile` with a plan in the channel's place, `ceiling
// FRAME SECONDS`, `exchange IN OUT SECONDS`, or `resident SECONDS` with samples in the descriptor
// after the plan.
int worker_main(const WorkerProgram& program, std::span<char*> arguments);

}  // namespace spectrad
