// What outlasts a reload of each device: whether it is drained, and the watch on its GPU's health.
// The calls are for any thread.
#pragma once

#include "daemon/gpu/gpu_watch.hpp"

namespace spectrad {

class DeviceKeeper {
 public:
  explicit DeviceKeeper(Engine& engine) : engine_(engine) {}

  void follow(const Hardware& hardware);

  // Each returns a line for the user, or throws Refusal. `drain` waits until no process of the
  // daemon's has the device open.
  std::string drain(const std::string& name);
  std::string undrain(const std::string& name);

  std::map<std::string, GpuHealth> gpus() const;  // By the names of their devices.

 private:
  std::string set_drained(const std::string& name, bool is_drained);  // Returns its identity.
  bool has_let_go_of(const std::string& identity) const;

  Engine& engine_;
  mutable std::mutex mutex_;
  std::vector<DeviceSpec> devices_;
  std::set<std::string> drained_;  // These two are by identity.
  std::map<std::string, GpuWatch> watches_;
};

}  // namespace spectrad
