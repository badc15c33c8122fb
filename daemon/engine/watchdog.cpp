#include "daemon/engine/watchdog.hpp"

#include <algorithm>

namespace spectrad {

std::vector<Watchdog::Start> Watchdog::inspect(Instant now) {
  std::vector<Start> starts;
  for (Count index = 0; index < std::ssize(devices_); ++index) {
    Device& device = devices_[index];
    if (device.worker || now < device.start_at) continue;
    device.worker = WorkerId{++workers_started_};
    starts.push_back({index, *device.worker});
  }
  return starts;
}

Instant Watchdog::next_inspection() const {
  Instant next = never;
  for (const Device& device : devices_) {
    if (!device.worker) next = std::min(next, device.start_at);
  }
  return next;
}

void Watchdog::ready(Count device) {
  devices_[device].state = DeviceState::running;
}

void Watchdog::worked(Count device) {
  devices_[device].failures_in_a_row = 0;
}

void Watchdog::failed(Count index, Instant now) {
  Device& device = devices_[index];
  device.worker.reset();
  device.state = DeviceState::restarting;
  ++device.restarts;
  const Count doublings = std::min<Count>(device.failures_in_a_row++, 8);
  device.start_at = now + std::chrono::milliseconds(100) * ((1 << doublings) - 1);
}

}  // namespace spectrad
