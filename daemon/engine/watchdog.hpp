// Decides when each device's worker is started. Events and time go in, and decisions come out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/engine/dispatcher.hpp"

namespace spectrad {

enum class DeviceState { starting, running, restarting };

class Watchdog {
 public:
  struct Start {
    Count device;
    WorkerId worker;
  };

  struct Device {
    DeviceState state = DeviceState::starting;
    std::optional<WorkerId> worker;
    Instant start_at;
    Count failures_in_a_row = 0;
    Count restarts = 0;
  };

  explicit Watchdog(Count devices) : devices_(devices) {}

  std::vector<Start> inspect(Instant now);
  Instant next_inspection() const;

  void ready(Count device);
  void worked(Count device);
  void failed(Count device, Instant now);

  const Device& device(Count index) const { return devices_[index]; }

 private:
  std::vector<Device> devices_;
  std::uint64_t workers_started_ = 0;
};

}  // namespace spectrad
