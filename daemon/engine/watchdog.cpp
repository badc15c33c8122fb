#include "daemon/engine/watchdog.hpp"

#include <algorithm>
#include <utility>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

// A worker that lasts so long clears its device's record, even if it had nothing to do.
constexpr auto probation = 30s;

// Opening a GPU slows the others on it, so the one that has just taken over goes first.
constexpr auto standby_delay = 100ms;

// A task is late after so many times its usual time.
constexpr double late_margin = 4;

// None, then 100 ms, and doubling up to about a minute.
Duration back_off(Count strikes) {
  return strikes <= 1 ? 0ms : 100ms * (1 << std::min<Count>(strikes - 2, 9));
}

}  // namespace

Watchdog::Watchdog(const std::vector<Role>& roles, WatchdogSettings settings)
    : settings_(std::move(settings)) {
  for (const Role& role : roles) devices_.push_back({role});
}

std::vector<Watchdog::Decision> Watchdog::inspect(std::span<const Progress> progress, Instant now) {
  std::vector<Decision> decisions;
  for (auto& [id, worker] : workers_) {
    const auto oldest = std::ranges::find(progress, id, &Progress::worker);
    worker.is_late = oldest != progress.end() && now >= late_at(*oldest);
    if (now >= start_deadline(worker)) {
      decisions.push_back(
          {Decision::Kind::give_up, id, worker.device,
           "its worker did not start within " + format_duration(settings_.start_timeout)});
    } else if (oldest != progress.end() && now >= deadline(*oldest)) {
      decisions.push_back(
          {Decision::Kind::give_up, id, worker.device,
           "it stalled, finishing nothing for " + format_duration(now - oldest->since)});
    } else if (now >= worker.check_at) {
      worker.check_at = never;
      decisions.push_back({Decision::Kind::check, id, worker.device});
    }
  }
  for (Count index = 0; index < std::ssize(devices_); ++index) {
    Device& device = devices_[index];
    if (now < next_start(device)) continue;
    const WorkerId id{++workers_started_};
    (device.worker ? device.standby : device.worker) = id;
    workers_[id] = {index, now};
    decisions.push_back({Decision::Kind::start, id, index});
  }
  // Giving up a worker can quarantine its device, and end a standby that is named here too.
  std::ranges::stable_sort(decisions, {}, &Decision::kind);
  return decisions;
}

Instant Watchdog::next_inspection(std::span<const Progress> progress, Instant now) const {
  Instant next = never;
  // While a deadline runs, short steps let the caller tell a pause of the machine from a stall.
  const Duration step =
      to_duration(std::min<Seconds>(settings_.stall_timeout.value_or(1s) / 4, 100ms));
  for (const Progress& oldest : progress) {
    const Instant late = workers_.at(oldest.worker).is_late ? never : late_at(oldest);
    next = std::min({next, late, deadline(oldest), now + step});
  }
  for (const auto& [id, worker] : workers_) {
    next = std::min({next, worker.check_at, worker.ready_at ? never : now + step});
  }
  for (const Device& device : devices_) next = std::min(next, next_start(device));
  return next;
}

void Watchdog::loaded(WorkerId id) {
  workers_.at(id).check_at = Instant{};
}

void Watchdog::passed_check(WorkerId id, Instant now) {
  Worker& worker = workers_.at(id);
  Device& device = devices_[worker.device];
  worker.check_at = now + to_duration(settings_.check_every);
  if (!worker.ready_at) worker.ready_at = now;
  const bool proven = now - *worker.ready_at >= probation;
  if (device.worker == id) {
    device.quarantined = false;
    if (proven) device.strikes = 0;
  } else if (proven) {
    device.standby_strikes = 0;
  }
}

void Watchdog::finished(WorkerId id, const TaskShape& shape, Duration took, bool is_check,
                        Instant now) {
  const Worker& worker = workers_.at(id);
  Device& device = devices_[worker.device];
  // The first check loads the device's code, and is no measure of the later ones.
  device.deadlines.learn(shape, worker.ready_at ? took : Duration{}, now);
  if (!is_check && !device.struck_for_wrong_answer) device.strikes = 0;
}

Watchdog::Sequel Watchdog::lost(WorkerId id, Blame blame, Instant now) {
  Device& device = devices_[workers_.at(id).device];
  workers_.erase(id);
  ++device.lingering;
  if (device.standby == id) {
    device.standby.reset();
    const Duration pause = back_off(++device.standby_strikes);
    device.standby_at = now + pause;
    return {Sequel::Kind::standby_lost, pause};
  }

  ++device.restarts;
  const bool struck = blame == Blame::device || blame == Blame::wrong_answer;
  if (blame == Blame::condemned) device.strikes = 0;
  if (struck) {
    ++device.strikes;
    device.struck_for_wrong_answer = blame == Blame::wrong_answer;
  }
  if (struck && device.strikes >= settings_.quarantine_after) {
    device.worker.reset();
    device.start_at = now + to_duration(settings_.retry_every);
    const bool already = std::exchange(device.quarantined, true);
    return {already ? Sequel::Kind::still_quarantined : Sequel::Kind::quarantine,
            device.start_at - now};
  }
  device.worker = std::exchange(device.standby, std::nullopt);
  device.standby_at = now + standby_delay;
  device.standby_strikes = 0;
  if (device.worker) return {Sequel::Kind::standby_takes_over};
  device.start_at = now + (struck ? back_off(device.strikes) : Duration{});
  return {Sequel::Kind::restart, device.start_at - now};
}

void Watchdog::reaped(Count device) {
  --devices_[device].lingering;
}

std::optional<WorkerId> Watchdog::release_standby(Count device) {
  const std::optional<WorkerId> id = std::exchange(devices_[device].standby, std::nullopt);
  if (id) devices_[device].lingering += static_cast<Count>(workers_.erase(*id));
  return id;
}

std::vector<WorkerId> Watchdog::set_absence(Count index, Absence absence) {
  Device& device = devices_[index];
  if (std::exchange(device.absence, absence) == absence) return {};
  std::vector<WorkerId> leaving;
  for (std::optional<WorkerId>* place : {&device.worker, &device.standby}) {
    if (*place) workers_.erase(leaving.emplace_back(**place));
  }
  device = {.role = device.role,
            .restarts = device.restarts,
            .lingering = device.lingering + std::ssize(leaving),
            .absence = absence,
            .was_absent = true,
            .deadlines = std::move(device.deadlines)};
  return leaving;
}

bool Watchdog::is_ready(const std::optional<WorkerId>& id) const {
  return id && workers_.at(*id).ready_at;
}

bool Watchdog::serves(WorkerId id) const {
  const Count index = workers_.at(id).device;
  return devices_[index].worker == id && state(index) == DeviceState::running;
}

Duty Watchdog::duty(WorkerId id) const {
  const Worker& worker = workers_.at(id);
  if (worker.is_late) return Duty::late;
  if (serves(id)) return Duty::serves;
  const std::optional<WorkerId>& own = devices_[worker.device].worker;
  return worker.ready_at && own && workers_.at(*own).is_late ? Duty::stands_in : Duty::rests;
}

DeviceState Watchdog::state(Count index) const {
  const Device& device = devices_[index];
  const auto can_serve = [this](const Device& other) {
    return !other.role.fallback &&
           (own_state(other) == DeviceState::running || own_state(other) == DeviceState::starting);
  };
  const DeviceState own = own_state(device);
  const bool needed = !device.role.fallback || std::ranges::none_of(devices_, can_serve);
  return own == DeviceState::running && !needed ? DeviceState::reserve : own;
}

DeviceState Watchdog::own_state(const Device& device) const {
  if (is_ready(device.worker)) return DeviceState::running;
  if (device.absence == Absence::drained) return DeviceState::drained;
  if (device.quarantined || device.absence == Absence::needs_repair)
    return DeviceState::quarantined;
  return device.restarts == 0 ? DeviceState::starting : DeviceState::restarting;
}

Instant Watchdog::deadline(const Progress& progress) const {
  const Worker& worker = workers_.at(progress.worker);
  if (!worker.ready_at) return never;
  const Deadlines& learnt = devices_[worker.device].deadlines;
  return progress.since + to_duration(settings_.stall_timeout.value_or(
                              learnt.allowed(progress.shape, progress.deaths)));
}

// Never, unless another worker could do its work. A suspect keeps its worker to itself, so for
// that one it is at once.
Instant Watchdog::late_at(const Progress& progress) const {
  const auto is_other = [&](const auto& entry) {
    return entry.first != progress.worker && entry.second.ready_at &&
           !devices_[entry.second.device].role.fallback;
  };
  const Worker& worker = workers_.at(progress.worker);
  if (!settings_.late_after || !worker.ready_at || std::ranges::none_of(workers_, is_other))
    return never;
  if (progress.is_suspect) return progress.since;
  const Device& device = devices_[worker.device];
  const std::optional<Seconds> usual = device.deadlines.usual(progress.shape);
  if (!usual) return never;
  const double margin = late_margin * static_cast<double>(device.role.threads);
  return progress.since + to_duration(std::max(*settings_.late_after, margin * *usual));
}

Instant Watchdog::start_deadline(const Worker& worker) const {
  return worker.ready_at ? never : worker.started_at + to_duration(settings_.start_timeout);
}

Instant Watchdog::next_start(const Device& device) const {
  const Count room = device.role.is_exclusive ? 1 : most_lingering;
  if (device.absence != Absence::none || device.lingering >= room) return never;
  if (!device.worker) return device.start_at;
  const bool lacks_standby = standbys_wanted_ && device.role.has_standby && !device.standby;
  return lacks_standby && is_ready(device.worker) ? device.standby_at : never;
}

}  // namespace spectrad
