// Joins the dispatcher and the watchdog, and tells their story in the log. All that touches a
// process goes through `Workers`, so that a simulation can stand in for them.
#pragma once

#include "daemon/engine/devices.hpp"
#include "daemon/engine/watchdog.hpp"
#include "daemon/log/log.hpp"

namespace spectrad {

struct DeviceStatus {
  std::string name;
  std::string model;
  DeviceState state = DeviceState::starting;
  std::optional<WorkerId> worker;
  int pid = 0;
  Count restarts = 0;
  Count blocks = 0;
  std::string last_failure;
};

class Supervisor {
 public:
  class Workers {
   public:
    virtual ~Workers() = default;

    // None of these waits for the worker.
    virtual ResultMemories start(WorkerId worker, const DeviceSpec& device) = 0;
    virtual void send(WorkerId worker, const Task& task) = 0;
    virtual void kill(WorkerId worker) = 0;
  };

  Supervisor(std::vector<DeviceSpec> devices, Workers& workers);

  Dispatcher& dispatcher() { return dispatcher_; }
  const Dispatcher& dispatcher() const { return dispatcher_; }

  // What the workers say. A worker that has been given up is ignored.
  void on_ready(WorkerId worker, Instant now);
  void on_done(WorkerId worker, TaskId task, Instant now);
  void on_failure(WorkerId worker, const std::string& reason, Instant now);

  // Acts on all that has happened. To be called after any event, and by `next_turn` at the latest.
  void turn(Instant now);
  Instant next_turn() const { return watchdog_.next_inspection(); }

  std::vector<DeviceStatus> devices() const;

 private:
  struct Device {
    DeviceSpec spec;
    Count blocks = 0;
    std::string last_failure;
    log::Throttle failures{log::Level::error};
  };

  struct Worker {
    Count device;
    Instant started_at;
    ResultMemories memories;
  };

  void start(const Watchdog::Start& decision, Instant now);

  Workers& workers_;
  std::vector<Device> devices_;
  std::map<WorkerId, Worker> living_;
  Dispatcher dispatcher_;
  Watchdog watchdog_;
};

}  // namespace spectrad
