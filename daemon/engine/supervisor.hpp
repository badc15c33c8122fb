// Joins the dispatcher and the watchdog, and tells their story in the log. All that touches a
// process goes through `Workers`, so that a simulation can stand in for them.
#pragma once

#include "daemon/engine/awake_clock.hpp"
#include "daemon/engine/devices.hpp"
#include "daemon/engine/dispatcher.hpp"
#include "daemon/engine/watchdog.hpp"
#include "daemon/log/log.hpp"

namespace spectrad {

struct Failure {
  std::string reason;
  Count blocks_redone = 0;
  Duration ago{};
  std::optional<Duration> recovery;  // Until its blocks were done and the device ran again.
};

struct DeviceStatus {
  std::string name;
  std::string model;
  DeviceState state = DeviceState::starting;
  std::optional<WorkerId> worker;
  std::optional<WorkerId> standby;  // Only once it is ready.
  int pid = 0;
  int standby_pid = 0;
  Count restarts = 0;
  Count blocks = 0;
  Count blocks_redone = 0;
  Count blocks_repeated = 0;  // Elsewhere, because its worker was late.
  Count processes = 0;        // With those that were killed, and have yet to end.
  Absence absence = Absence::none;
  bool was_absent = false;
  Duration busy_for{};   // With its oldest task.
  Count unkillable = 0;  // Workers that were killed a while ago, and are still there.
  std::optional<Failure> last_failure;
  std::array<Duration, 3> time_in{};  // Upload, compute and download.
};

class Supervisor {
 public:
  class Workers {
   public:
    virtual ~Workers() = default;

    // None of these waits for the worker. Every `kill` is to be answered by `on_reaped`.
    virtual ResultMemories start(WorkerId worker, const DeviceSpec& device) = 0;
    virtual void send(WorkerId worker, const Task& task) = 0;
    virtual void rehearse(WorkerId worker, Fault fault) = 0;
    virtual void kill(WorkerId worker) = 0;
    virtual void announce_quarantine(const DeviceSpec& device, const std::string& reason) = 0;
  };

  Supervisor(const Hardware& hardware, Workers& workers);

  Dispatcher& dispatcher() { return dispatcher_; }
  const Dispatcher& dispatcher() const { return dispatcher_; }

  // What the workers say and do. A worker that has been given up is ignored.
  void on_loaded(WorkerId worker);
  void on_progress(WorkerId worker, TaskId task, Instant real_now);  // It has finished a leg.
  std::optional<TaskRecord> on_done(WorkerId worker, TaskId task, Instant real_now);
  void on_failure(WorkerId worker, const std::string& reason, Instant real_now);
  void on_reaped(WorkerId worker);

  // Throws Refusal unless a device of that name is running.
  void drill(const std::string& device, Fault fault);

  // Without them, a device has memory for the workers of another configuration.
  void keep_standbys(bool keep, Instant real_now);

  // The work of its workers goes to others, or waits.
  void set_absence(Count device, Absence absence, Instant real_now);

  // Acts on all that has happened. To be called after any event, and by the time that it returns.
  Instant turn(Instant real_now);

  std::vector<DeviceStatus> devices(Instant real_now) const;

 private:
  struct Device {
    DeviceSpec spec;
    Count blocks = 0;
    Count blocks_redone = 0;
    Count blocks_repeated = 0;
    std::optional<Failure> last_failure;
    Instant failed_at;  // By the real clock.
    std::weak_ptr<const void> incident;
    log::Throttle failures{log::Level::error};
    log::Throttle delays{log::Level::debug};
    log::Throttle recoveries{log::Level::info};
  };

  struct Worker {
    Count device;
    Instant started_at;
    ResultMemories memories;
    bool drilled = false;
    Count checks_since_drill = 0;
    std::map<Count, Range> unchecked;  // By ring: what it has made since its last good check.
  };

  struct Killed {
    Count device;
    Instant at;
  };

  void start(WorkerId id, Count device, Instant real_now);
  void release(WorkerId id, Instant real_now);
  void passed_check(WorkerId id, Worker& worker, Instant real_now);
  void give_up(WorkerId id, const std::string& reason, bool wrong_answer, Instant real_now);
  void log_doubtful_results(const Worker& worker) const;
  void log_condemned(const Dispatcher::Condemned& condemned) const;
  void note_recoveries(Instant real_now);

  Workers& workers_;
  std::vector<Device> devices_;
  std::map<WorkerId, Worker> living_;
  std::map<WorkerId, Killed> lingering_;
  AwakeClock clock_;
  Dispatcher dispatcher_;
  Watchdog watchdog_;
};

}  // namespace spectrad
