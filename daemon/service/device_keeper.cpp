#include "daemon/service/device_keeper.hpp"

#include <fmt/format.h>

#include "pipeline/base/text.hpp"

namespace spectrad {

void DeviceKeeper::follow(const Hardware& hardware) {
  const std::scoped_lock lock(mutex_);
  devices_ = hardware.devices;
  std::erase_if(watches_, [this](const auto& entry) {
    return std::ranges::count(devices_, entry.first, &DeviceSpec::uuid) == 0;
  });
  std::set<std::string> seen;
  for (const DeviceSpec& device : devices_) {
    if (device.kind != DeviceKind::cuda || !seen.insert(device.uuid).second) continue;
    GpuWatch& watch = watches_.try_emplace(device.uuid, device, hardware, engine_).first->second;
    watch.revise(device, hardware);
    watch.set_drained(drained_.contains(device.uuid));
  }
}

std::string DeviceKeeper::set_drained(const std::string& name, bool is_drained) {
  const std::scoped_lock lock(mutex_);
  const auto device = std::ranges::find(devices_, name, &DeviceSpec::name);
  if (device == devices_.end()) {
    std::vector<std::string> names;
    for (const DeviceSpec& each : devices_) names.push_back(each.name);
    throw Refusal(
        fmt::format("there is no device {}; there is {}", in_quotes(name), fmt::join(names, ", ")));
  }
  const std::string& identity = device->identity();
  is_drained ? void(drained_.insert(identity)) : void(drained_.erase(identity));
  if (watches_.contains(identity)) watches_.at(identity).set_drained(is_drained);
  engine_.set_absence(identity, Absence::drained, is_drained);
  log::info("{}: is {}", name, is_drained ? "drained" : "no longer drained");
  return identity;
}

bool DeviceKeeper::has_let_go_of(const std::string& identity) const {
  const std::scoped_lock lock(mutex_);
  const auto watch = watches_.find(identity);
  return (watch == watches_.end() || watch->second.has_let_go()) && engine_.has_let_go_of(identity);
}

std::string DeviceKeeper::drain(const std::string& name) {
  using namespace std::chrono_literals;
  const std::string identity = set_drained(name, true);
  for (const Instant start = Clock::now(); !has_let_go_of(identity);
       std::this_thread::sleep_for(10ms)) {
    if (Clock::now() - start > 20s)
      throw Refusal(
          name + " gets no more work, but a process is stuck in its driver, and still has it open");
  }
  const std::scoped_lock lock(mutex_);
  const bool is_last = std::ranges::all_of(
      devices_, [this](const DeviceSpec& device) { return drained_.contains(device.identity()); });
  return fmt::format("{} is drained, and no process of this daemon has it open{}", name,
                     is_last ? "; no device is left, so samples wait" : "");
}

std::string DeviceKeeper::undrain(const std::string& name) {
  set_drained(name, false);
  return name + " is no longer drained; the health tells when it runs";
}

std::map<std::string, GpuHealth> DeviceKeeper::gpus() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, GpuHealth> all;
  for (const DeviceSpec& device : devices_) {
    if (watches_.contains(device.uuid)) all[device.name] = watches_.at(device.uuid).health();
  }
  return all;
}

}  // namespace spectrad
