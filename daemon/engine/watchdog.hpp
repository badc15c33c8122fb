// Decides when workers are started, checked and given up. Progress and time go in, and decisions
// come out. Only finished tasks count as signs of life: a live thread can poll a dead GPU.
//
// A task has two limits. Soon after its usual time its worker is late, which costs only some
// repeated work if that is a false alarm. Much later comes the deadline, at which the worker is
// killed.
#pragma once

#include <span>
#include <string>

#include "daemon/engine/deadlines.hpp"
#include "pipeline/graph/supervision.hpp"

namespace spectrad {

enum class DeviceState { starting, running, restarting, quarantined, reserve, drained };

// Why a device is to have no worker at all. Where several hold, the last counts.
enum class Absence {
  none,
  awaits_predecessor,  // It takes one process, and the last configuration's is still there.
  needs_repair,
  drained,
};

class Watchdog {
 public:
  // Each holds memory until it is reaped, so no more are started beside so many.
  static constexpr Count most_lingering = 4;

  struct Role {
    bool has_standby = false;
    bool fallback = false;      // Serves only while no other device can.
    bool is_exclusive = false;  // It takes one process at a time.
    Count threads = 1;          // The tasks that a worker runs at once.
  };

  struct Decision {
    enum class Kind { start, check, give_up };
    Kind kind;
    WorkerId worker;
    Count device = 0;
    std::string reason;
  };

  enum class Blame {
    device,
    wrong_answer,  // The device's too, and finished tasks do not make up for it.
    suspect,       // A task that ran alone, and may be the cause.
    condemned,     // A task that has proved to be.
    drill,
  };

  struct Sequel {
    enum class Kind { standby_lost, standby_takes_over, restart, quarantine, still_quarantined };
    Kind kind;
    Duration pause{};
  };

  struct Device {
    Role role;
    std::optional<WorkerId> worker;
    std::optional<WorkerId> standby;
    Instant start_at;
    Instant standby_at;
    Count strikes = 0;
    Count standby_strikes = 0;
    bool struck_for_wrong_answer = false;
    bool quarantined = false;
    Count restarts = 0;
    Count lingering = 0;
    Absence absence = Absence::none;
    bool was_absent = false;
    Deadlines deadlines;
  };

  Watchdog(const std::vector<Role>& roles, WatchdogSettings settings);

  std::vector<Decision> inspect(std::span<const Progress> progress, Instant now);
  Instant next_inspection(std::span<const Progress> progress, Instant now) const;

  void loaded(WorkerId id);
  void passed_check(WorkerId id, Instant now);
  void finished(WorkerId id, const TaskShape& shape, Duration took, bool is_check, Instant now);
  Sequel lost(WorkerId id, Blame blame, Instant now);
  void reaped(Count device);

  // While they are not wanted, none is started. One that is released counts against nobody.
  void want_standbys(bool wanted) { standbys_wanted_ = wanted; }
  std::optional<WorkerId> release_standby(Count device);

  // Returns the workers that have to go. They count against nobody.
  std::vector<WorkerId> set_absence(Count device, Absence absence);

  bool is_ready(const std::optional<WorkerId>& id) const;
  bool serves(WorkerId id) const;
  Duty duty(WorkerId id) const;  // As of the last inspection.
  DeviceState state(Count device) const;
  const Device& device(Count index) const { return devices_[index]; }

 private:
  struct Worker {
    Count device;
    Instant started_at;
    Instant check_at = never;
    std::optional<Instant> ready_at;  // When it first passed a check.
    bool is_late = false;
  };

  Instant deadline(const Progress& progress) const;
  Instant late_at(const Progress& progress) const;
  Instant start_deadline(const Worker& worker) const;
  Instant next_start(const Device& device) const;
  DeviceState own_state(const Device& device) const;

  WatchdogSettings settings_;
  std::vector<Device> devices_;
  std::map<WorkerId, Worker> workers_;
  std::uint64_t workers_started_ = 0;
  bool standbys_wanted_ = true;
};

}  // namespace spectrad
