#include "daemon/engine/supervisor.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using Blame = Watchdog::Blame;
using Sequel = Watchdog::Sequel;

// A killed worker takes a moment to let go of its GPU.
constexpr auto time_to_die = std::chrono::seconds(5);

std::vector<Watchdog::Role> roles_of(const Hardware& hardware) {
  std::vector<Watchdog::Role> roles;
  for (const DeviceSpec& device : hardware.devices)
    roles.push_back(
        {hardware.has_standby(device), device.fallback, device.is_exclusive, device.threads});
  return roles;
}

std::string in_words(const Sequel& sequel) {
  const std::string when =
      sequel.pause == Duration{} ? "now" : "in " + format_duration(sequel.pause);
  switch (sequel.kind) {
    case Sequel::Kind::standby_takes_over: return "its standby takes over";
    case Sequel::Kind::quarantine:
      return "it keeps failing, so it is quarantined, and will be tried again " + when;
    case Sequel::Kind::still_quarantined:
      return "it stays quarantined, and will be tried again " + when;
    default: return "starting another " + when;
  }
}

Range hull(Range one, Range other) {
  const Count first = std::min(one.first, other.first);
  return {first, std::max(one.end(), other.end()) - first};
}

}  // namespace

Supervisor::Supervisor(const Hardware& hardware, Workers& workers)
    : workers_(workers), watchdog_(roles_of(hardware), hardware.watchdog) {
  for (const DeviceSpec& spec : hardware.devices) devices_.push_back({spec});
}

void Supervisor::on_loaded(WorkerId id) {
  const auto found = living_.find(id);
  if (found == living_.end()) return;
  const Worker& worker = found->second;
  dispatcher_.add_worker(id, worker.device, devices_[worker.device].spec.slots(), worker.memories);
  watchdog_.loaded(id);
}

void Supervisor::on_progress(WorkerId id, TaskId task, Instant real_now) {
  const Instant now = clock_.read(real_now);
  if (const std::optional<Dispatcher::Finished> leg = dispatcher_.advance(id, task, now))
    watchdog_.finished(id, leg->shape, leg->took, false, now);
}

std::optional<TaskRecord> Supervisor::on_done(WorkerId id, TaskId task, Instant real_now) {
  const Instant now = clock_.read(real_now);
  const std::optional<Dispatcher::Finished> finished = dispatcher_.finish(id, task, now);
  if (!finished) return std::nullopt;
  Worker& worker = living_.at(id);
  watchdog_.finished(id, finished->shape, finished->took, finished->is_check, now);
  if (finished->wrong) {
    log_doubtful_results(worker);
    give_up(id, "it gave a wrong answer to a block whose answer is known", true, real_now);
  } else if (finished->is_check) {
    passed_check(id, worker, real_now);
  } else if (!finished->is_needless) {
    ++devices_[worker.device].blocks;
    Range& unchecked =
        worker.unchecked.try_emplace(finished->shape.stream, finished->record.samples)
            .first->second;
    unchecked = hull(unchecked, finished->record.samples);
  }
  return finished->record;
}

void Supervisor::on_failure(WorkerId id, const std::string& reason, Instant real_now) {
  if (living_.contains(id)) give_up(id, reason, false, real_now);
}

void Supervisor::on_reaped(WorkerId id) {
  watchdog_.reaped(lingering_.at(id).device);
  lingering_.erase(id);
  dispatcher_.reaped(id);
}

void Supervisor::drill(const std::string& name, Fault fault) {
  std::vector<std::string> names;
  for (Count index = 0; index < std::ssize(devices_); ++index) {
    if (names.emplace_back(devices_[index].spec.name) != name) continue;
    const std::optional<WorkerId> id = watchdog_.device(index).worker;
    if (!id || !watchdog_.is_ready(id)) throw Refusal(name + " has no worker at present");
    log::warning("{}: drill: {}", name, fault_names.at(static_cast<std::size_t>(fault)));
    living_.at(*id).drilled = true;
    living_.at(*id).checks_since_drill = 0;
    workers_.rehearse(*id, fault);
    return dispatcher_.check(*id);  // So that it shows on an idle device too.
  }
  throw Refusal(
      fmt::format("there is no device {}; there is {}", in_quotes(name), fmt::join(names, ", ")));
}

void Supervisor::keep_standbys(bool keep, Instant real_now) {
  watchdog_.want_standbys(keep);
  for (Count device = 0; !keep && device < std::ssize(devices_); ++device) {
    if (const std::optional<WorkerId> id = watchdog_.release_standby(device))
      release(*id, real_now);
  }
}

void Supervisor::set_absence(Count device, Absence absence, Instant real_now) {
  for (const WorkerId id : watchdog_.set_absence(device, absence)) release(id, real_now);
}

void Supervisor::release(WorkerId id, Instant real_now) {
  lingering_[id] = {living_.extract(id).mapped().device, real_now};
  workers_.kill(id);
  dispatcher_.remove_worker(id, false, {}, clock_.read(real_now));
}

Instant Supervisor::turn(Instant real_now) {
  const Instant now = clock_.read(real_now);
  for (const Watchdog::Decision& decision : watchdog_.inspect(dispatcher_.progress(), now)) {
    switch (decision.kind) {
      case Watchdog::Decision::Kind::start:
        start(decision.worker, decision.device, real_now);
        break;
      case Watchdog::Decision::Kind::check: dispatcher_.check(decision.worker); break;
      case Watchdog::Decision::Kind::give_up:
        on_failure(decision.worker, decision.reason, real_now);
    }
  }
  for (const auto& [id, worker] : living_) dispatcher_.set_duty(id, watchdog_.duty(id));
  for (const auto& [worker, task, repeats] : dispatcher_.assign(now)) {
    workers_.send(worker, task);
    if (!repeats) continue;
    Device& late = devices_[living_.at(*repeats).device];
    ++late.blocks_repeated;
    late.delays("{}: its worker is late, so another gets its block too", late.spec.name);
  }
  note_recoveries(real_now);
  return clock_.appoint(std::max(now, watchdog_.next_inspection(dispatcher_.progress(), now)));
}

void Supervisor::start(WorkerId id, Count device, Instant real_now) {
  Worker& worker = living_[id] = {device, real_now};
  try {
    worker.memories = workers_.start(id, devices_[device].spec);
  } catch (const std::system_error& error) {
    give_up(id, error.what(), false, real_now);
  }
}

void Supervisor::passed_check(WorkerId id, Worker& worker, Instant real_now) {
  Device& device = devices_[worker.device];
  if (!watchdog_.is_ready(id)) {
    device.recoveries("{}: {}ready after {}", device.spec.name,
                      watchdog_.device(worker.device).standby == id ? "standby " : "",
                      format_duration(real_now - worker.started_at));
  }
  watchdog_.passed_check(id, clock_.read(real_now));
  worker.unchecked.clear();
  // A rehearsed hang on a GPU ends by itself. One check may have been on its way before it.
  if (++worker.checks_since_drill > 1) worker.drilled = false;
}

void Supervisor::give_up(WorkerId id, const std::string& reason, bool wrong_answer,
                         Instant real_now) {
  const Instant now = clock_.read(real_now);
  const Worker worker = std::move(living_.extract(id).mapped());
  Device& device = devices_[worker.device];
  lingering_[id] = {worker.device, real_now};
  workers_.kill(id);

  Incident incident = device.incident.lock();
  if (!incident) incident = std::make_shared<bool>();
  const Dispatcher::Loss loss =
      dispatcher_.remove_worker(id, !worker.drilled && !wrong_answer, incident, now);
  Blame blame = wrong_answer ? Blame::wrong_answer : Blame::device;
  if (loss.ran_suspect) blame = loss.condemned ? Blame::condemned : Blame::suspect;
  const Sequel sequel = watchdog_.lost(id, worker.drilled ? Blame::drill : blame, now);
  if (sequel.kind == Sequel::Kind::standby_lost) {
    return device.failures("{}: lost its standby: {}; {}", device.spec.name, reason,
                           in_words(sequel));
  }

  const std::string cause = worker.drilled ? reason + " (a drill)" : reason;
  device.last_failure = Failure{cause, loss.unfinished + loss.repeated};
  device.failed_at = real_now;
  device.incident = incident;
  device.blocks_redone += loss.unfinished + loss.repeated;
  const std::string story = fmt::format(
      "{}: {}; {} will be done again{}; {}", device.spec.name, cause,
      plural(loss.unfinished, "block"),
      loss.repeated > 0 ? fmt::format(", and {} had gone to another worker", loss.repeated) : "",
      in_words(sequel));
  if (sequel.kind == Sequel::Kind::quarantine) {
    log::error("{}", story);
    workers_.announce_quarantine(device.spec, cause);
  } else {
    device.failures("{}", story);
  }
  if (loss.condemned) log_condemned(*loss.condemned);
  if (const auto standby = watchdog_.device(worker.device).standby;
      standby && watchdog_.device(worker.device).quarantined) {
    give_up(*standby, "the device is quarantined", false, real_now);
  }
}

void Supervisor::log_doubtful_results(const Worker& worker) const {
  for (const auto& [stream, samples] : worker.unchecked) {
    log::error("{}: since its last good check it made results of {} from samples {} to {}; {}",
               devices_[worker.device].spec.name, dispatcher_.plan(stream).name, samples.first,
               samples.end(),
               worker.drilled ? "in a real fault they could be wrong" : "they could be wrong");
  }
}

void Supervisor::log_condemned(const Dispatcher::Condemned& condemned) const {
  const RingPlan& plan = dispatcher_.plan(condemned.ring);
  log::error("{}/{}: the work on samples {} to {} has killed {}, and becomes a gap{}", plan.name,
             shown_name(plan.products[condemned.product].name), condemned.samples.first,
             condemned.samples.end(), plural(condemned.deaths, "healthy worker"),
             condemned.switched_off ? "; the product keeps doing this, so it is switched off" : "");
}

void Supervisor::note_recoveries(Instant real_now) {
  for (Count index = 0; index < std::ssize(devices_); ++index) {
    Device& device = devices_[index];
    if (!device.last_failure || device.last_failure->recovery || !device.incident.expired() ||
        !watchdog_.is_ready(watchdog_.device(index).worker)) {
      continue;
    }
    device.last_failure->recovery = real_now - device.failed_at;
    device.recoveries("{}: recovered in {}, with {} done again", device.spec.name,
                      format_duration(real_now - device.failed_at),
                      plural(device.last_failure->blocks_redone, "block"));
  }
}

std::vector<DeviceStatus> Supervisor::devices(Instant real_now) const {
  std::vector<DeviceStatus> statuses;
  for (Count index = 0; index < std::ssize(devices_); ++index) {
    const Device& device = devices_[index];
    const Watchdog::Device& watched = watchdog_.device(index);
    DeviceStatus status{
        .name = device.spec.name,
        .model = device.spec.model,
        .state = watchdog_.state(index),
        .worker = watched.worker,
        .standby = watchdog_.is_ready(watched.standby) ? watched.standby : std::nullopt,
        .restarts = watched.restarts,
        .blocks = device.blocks,
        .blocks_redone = device.blocks_redone,
        .blocks_repeated = device.blocks_repeated,
        .processes = watched.lingering + (watched.worker ? 1 : 0) + (watched.standby ? 1 : 0),
        .absence = watched.absence,
        .was_absent = watched.was_absent,
        .last_failure = device.last_failure};
    if (status.last_failure) status.last_failure->ago = real_now - device.failed_at;
    statuses.push_back(std::move(status));
  }
  for (const Progress& oldest : dispatcher_.progress()) {
    const auto worker = living_.find(oldest.worker);
    if (worker == living_.end()) continue;
    Duration& busy_for = statuses[worker->second.device].busy_for;
    busy_for = std::max(busy_for, AwakeClock(clock_).read(real_now) - oldest.since);
  }
  for (const auto& [id, killed] : lingering_) {
    if (real_now - killed.at > time_to_die) ++statuses[killed.device].unkillable;
  }
  return statuses;
}

}  // namespace spectrad
