#include "daemon/engine/devices.hpp"

#include <algorithm>
#include <filesystem>
#include <set>
#include <sstream>

#include "daemon/log/log.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/graph/pass_graph.hpp"
#include "pipeline/link/greeting.hpp"
#include "pipeline/link/plan_codec.hpp"

namespace spectrad {
namespace {

constexpr auto listing_timeout = std::chrono::seconds(60);

DeviceSpec cpu() {
  return {"cpu", DeviceKind::cpu, "", "FFTW"};
}

DeviceSpec pick(const Gpus& gpus, Count index) {
  if (index < std::ssize(gpus.found)) return gpus.found[index];
  throw Refusal(fmt::format("there is no device cuda:{}: {}", index,
                            gpus.found.empty()
                                ? gpus.why_none
                                : fmt::format("this machine has {}, counted from cuda:0",
                                              plural(std::ssize(gpus.found), "GPU"))));
}

}  // namespace

std::string worker_program(DeviceKind kind) {
  return program_beside_this_one(kind == DeviceKind::cuda ? "spectrad-worker-cuda"
                                                          : "spectrad-worker-cpu");
}

Gpus find_gpus() {
  const std::string program = worker_program(DeviceKind::cuda);
  if (!std::filesystem::exists(program))
    return {
        {},
        "the CUDA worker is not installed; `spectrad doctor` says whether this machine needs it"};
  try {
    // Numbered as nvidia-smi numbers them.
    std::istringstream lines(
        output_of({{program, "list"}, {{"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}}}, listing_timeout));
    Gpus gpus;
    for (std::string uuid, memory, node, address, mode, model;
         std::getline(lines, uuid, '\t') && std::getline(lines, memory, '\t') &&
         std::getline(lines, node, '\t') && std::getline(lines, address, '\t') &&
         std::getline(lines, mode, '\t') && std::getline(lines, model);) {
      gpus.found.push_back({fmt::format("cuda:{}", gpus.found.size()), DeviceKind::cuda, uuid,
                            model, std::stoll(memory), std::stoi(node), address,
                            mode == "exclusive"});
    }
    return gpus;
  } catch (const std::runtime_error& error) {
    return {{}, error.what()};
  }
}

Command DeviceSpec::worker_command(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), worker_program(kind));
  return {std::move(arguments),
          {{"CUDA_VISIBLE_DEVICES", uuid}, {build_mark_variable, build_mark()}}};
}

Command Hardware::quarantine_command(const DeviceSpec& device, const std::string& reason,
                                     const std::string& action) const {
  return {watchdog.on_quarantine,
          {{"SPECTRAD_DEVICE", device.name},
           {"SPECTRAD_DEVICE_UUID", device.uuid},
           {"SPECTRAD_REASON", reason},
           {"SPECTRAD_ACTION", action}}};
}

std::optional<Count> Hardware::memory_limit(const DeviceSpec& device) const {
  if (device_memory) return *device_memory / device.threads;
  if (device.kind == DeviceKind::cpu) return std::nullopt;
  constexpr Count context_bytes = 512 * MiB;
  const Count workers =
      std::ranges::count(devices, device.uuid, &DeviceSpec::uuid) * (has_standby(device) ? 2 : 1);
  return std::max(device.memory_bytes / workers - context_bytes, 64 * MiB);
}

void try_kernels(const RingPlan& plan, const Hardware& hardware) {
  Count kernels = 0;
  PassGraph(plan).for_each_pass([&kernels](const Pass& pass, const ProductPlan& /*product*/) {
    kernels += pass.kernel ? 1 : 0;
  });
  if (kernels == 0) return;
  const SharedMemory encoded = encode_plan(plan);
  std::set<DeviceKind> tried;
  for (const DeviceSpec& device : hardware.devices) {
    if (!tried.insert(device.kind).second) continue;
    require_same_build(device.worker_command({"serve", device.name}), listing_timeout);
    try {
      output_of(device.worker_command({"compile"}), kernels * listing_timeout,
                {{message::worker_descriptor, encoded.file().get()}});
    } catch (const std::runtime_error& error) {
      throw Refusal(
          fmt::format("{}: stream {} {}", device.name, in_quotes(plan.name), error.what()));
    }
  }
}

bool add_fallback(std::vector<DeviceSpec>& devices) {
  if (std::ranges::count(devices, DeviceKind::cpu, &DeviceSpec::kind) > 0) return false;
  devices.emplace_back(cpu()).fallback = true;
  return true;
}

std::vector<DeviceSpec> find_devices(const std::vector<DeviceName>& names) {
  const bool wants_gpu =
      names.empty() || std::ranges::count(names, DeviceKind::cuda, &DeviceName::kind) > 0;
  const Gpus gpus = wants_gpu ? find_gpus() : Gpus{};
  if (names.empty()) {
    if (!gpus.found.empty()) return gpus.found;
    log::warning("using the CPU, since no GPU is usable: {}", gpus.why_none);
    return {cpu()};
  }
  std::vector<DeviceSpec> devices;
  for (auto name = names.begin(); name != names.end(); ++name) {
    devices.push_back(name->kind == DeviceKind::cpu ? cpu() : pick(gpus, name->index));
    // A device that is listed again needs a name of its own in the log and the health.
    if (const auto earlier = std::count(names.begin(), name, *name); earlier > 0) {
      if (devices.back().is_exclusive)
        throw Refusal(devices.back().name +
                      " is in exclusive-process mode, so it can be listed only once");
      devices.back().name += fmt::format("#{}", earlier + 1);
    }
  }
  return devices;
}

}  // namespace spectrad
