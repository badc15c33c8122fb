#include "daemon/engine/supervisor.hpp"

#include "pipeline/plan/text.hpp"

namespace spectrad {

Supervisor::Supervisor(std::vector<DeviceSpec> devices, Workers& workers)
    : workers_(workers), watchdog_(std::ssize(devices)) {
  for (DeviceSpec& spec : devices) devices_.push_back({std::move(spec)});
}

void Supervisor::on_ready(WorkerId id, Instant now) {
  const auto found = living_.find(id);
  if (found == living_.end()) return;
  const Worker& worker = found->second;
  const DeviceSpec& spec = devices_[worker.device].spec;
  watchdog_.ready(worker.device);
  dispatcher_.add_worker(id, spec.slots(), worker.memories);
  log::info("{}: ready after {}", spec.name, format_duration(now - worker.started_at));
}

void Supervisor::on_done(WorkerId id, TaskId task, Instant now) {
  if (!dispatcher_.finish(id, task, now)) return;
  const Count device = living_.at(id).device;
  ++devices_[device].blocks;
  watchdog_.worked(device);
}

void Supervisor::on_failure(WorkerId id, const std::string& reason, Instant now) {
  const auto lost = living_.extract(id);
  if (lost.empty()) return;
  Device& device = devices_[lost.mapped().device];
  workers_.kill(id);
  watchdog_.failed(lost.mapped().device, now);
  device.last_failure = reason;
  const Count unfinished = dispatcher_.remove_worker(id);
  device.failures("{}: {}; restarting it, with {} to do again", device.spec.name, reason,
                  plural(unfinished, "block"));
}

void Supervisor::turn(Instant now) {
  for (const Watchdog::Start& decision : watchdog_.inspect(now)) start(decision, now);
  for (const auto& [worker, task] : dispatcher_.assign(now)) workers_.send(worker, task);
}

void Supervisor::start(const Watchdog::Start& decision, Instant now) {
  Worker& worker = living_[decision.worker] = {decision.device, now};
  try {
    worker.memories = workers_.start(decision.worker, devices_[decision.device].spec);
  } catch (const std::system_error& error) {
    on_failure(decision.worker, error.what(), now);
  }
}

std::vector<DeviceStatus> Supervisor::devices() const {
  std::vector<DeviceStatus> statuses;
  for (Count index = 0; index < std::ssize(devices_); ++index) {
    const Device& device = devices_[index];
    const Watchdog::Device& watched = watchdog_.device(index);
    statuses.push_back({device.spec.name, device.spec.model, watched.state, watched.worker, 0,
                        watched.restarts, device.blocks, device.last_failure});
  }
  return statuses;
}

}  // namespace spectrad
