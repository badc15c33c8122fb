#include "daemon/gpu/gpu_watch.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

constexpr auto silence_patience = 10s;
constexpr auto leaving_patience = 30s;  // For the workers, before `on_quarantine` is run anyway.
constexpr auto moment = 20ms;

// From NVIDIA's catalogue. The others need no more than a new process, which the watchdog starts.
constexpr std::array<Count, 7> xids_that_need_reset{48, 62, 64, 95, 109, 119, 120};

std::map<std::string, bool> throttling_of(std::uint64_t reasons) {
  return {{"power_cap", (reasons & 0x4U) != 0},
          {"hardware", (reasons & 0x8U) != 0},
          {"heat", (reasons & 0x60U) != 0},
          {"power_brake", (reasons & 0x80U) != 0}};
}

GpuHealth readings_in(const nlohmann::json& told) {
  GpuHealth health{.need = told.value("needs", ""), .need_reason = "its driver says so"};
  for (const auto& [key, help] : gpu_readings) {
    if (told.contains(key)) health.readings[key] = told[key];
  }
  if (told.contains("clock_reasons")) health.throttling = throttling_of(told["clock_reasons"]);
  const std::size_t action = told.value("recovery_action", recovery_actions.size());
  if (action >= recovery_actions.size()) return health;
  health.recovery_action = recovery_actions.at(action);
  if (health.recovery_action.ends_with("reset")) health.need = "reset";
  if (health.recovery_action == "reboot") health.need = "reboot";
  return health;
}

}  // namespace

GpuHealth read_health_once(const DeviceSpec& device) {
  try {
    std::istringstream lines(
        output_of({{program_beside_this_one("spectrad-nvml"), device.pci_address, "once"}},
                  silence_patience));
    for (std::string line; std::getline(lines, line);) {
      const auto told = nlohmann::json::parse(line, nullptr, false);
      if (told.is_object()) return readings_in(told);
    }
    return {.error = "spectrad-nvml gave no readings"};
  } catch (const std::runtime_error& error) {
    return {.error = error.what()};
  }
}

GpuWatch::GpuWatch(DeviceSpec device, Hardware hardware, Engine& engine)
    : engine_(engine),
      device_(std::move(device)),
      hardware_(std::move(hardware)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void GpuWatch::revise(DeviceSpec device, Hardware hardware) {
  const std::scoped_lock lock(mutex_);
  device_ = std::move(device);
  hardware_ = std::move(hardware);
}

void GpuWatch::set_drained(bool is_drained) {
  const std::scoped_lock lock(mutex_);
  is_drained_ = is_drained;
  changed_.notify_all();
}

GpuHealth GpuWatch::health() const {
  const std::scoped_lock lock(mutex_);
  return health_;
}

// While the GPU needs a repair, each round is a short look at whether it still does.
void GpuWatch::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !is_drained_; }) && !stop.stop_requested()) {
    has_process_ = true;
    lock.unlock();
    try {
      follow(stop);
      has_process_ = false;
      if (!health().need.empty() && !std::exchange(is_set_aside_, true)) announce_need(stop);
    } catch (const std::runtime_error& error) {
      has_process_ = false;
      note_error(error.what());
    }
    lock.lock();
    health_.readings.clear();
    health_.throttling.clear();
    changed_.wait_for(lock, stop, to_duration(hardware_.watchdog.retry_every),
                      [this] { return is_drained_.load(); });
  }
  const std::string identity = device_.identity();
  lock.unlock();
  if (is_set_aside_) engine_.set_absence(identity, Absence::needs_repair, false);
}

// Until the program fails, or the GPU is drained or needs a repair.
void GpuWatch::follow(const std::stop_token& stop) {
  std::array<int, 2> ends{};
  check_call(::pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  const Descriptor pipe(ends[0]);
  std::unique_lock lock(mutex_);
  const DeviceSpec device = device_;
  lock.unlock();
  ChildProcess child(
      {{program_beside_this_one("spectrad-nvml"), device.pci_address}},
      {{STDOUT_FILENO, Descriptor(ends[1]).get()}, {STDERR_FILENO, log::stderr_for_children()}});
  std::string text;
  bool has_need = false;
  for (Instant heard = Clock::now(); is_wanted(stop) && !has_need;) {
    if (pollfd watched{pipe.get(), POLLIN}; ::poll(&watched, 1, 200) <= 0) {
      if (Clock::now() - heard < silence_patience) continue;
      note_error("NVML has not answered for " + format_duration(silence_patience));
      break;
    }
    std::array<char, 4096> bytes{};
    const ssize_t count = ::read(pipe.get(), bytes.data(), bytes.size());
    if (count <= 0) {
      if (child.ended_by(Clock::now() + 1s) && health().error.empty())
        note_error("spectrad-nvml " + child.fate());
      break;
    }
    heard = Clock::now();
    text.append(bytes.data(), count);
    for (std::size_t end = 0; !has_need && (end = text.find('\n')) != std::string::npos;
         text.erase(0, end + 1)) {
      take(text.substr(0, end));
      has_need = !health().need.empty();
    }
    if (!has_need && health().error.empty() && std::exchange(is_set_aside_, false)) {
      log::info("{}: its driver asks for no repair, so it is taken back", device.name);
      engine_.set_absence(device.identity(), Absence::needs_repair, false);
    }
  }
  if (has_need) engine_.set_absence(device.identity(), Absence::needs_repair, true);
  child.kill();
  while (!child.ended_by(Clock::now() + 200ms) && !stop.stop_requested()) {
  }
}

void GpuWatch::take(const std::string& line) {
  const auto told = nlohmann::json::parse(line, nullptr, false);
  if (!told.is_object()) return;  // The library may print too.
  if (told.contains("error")) return note_error(told["error"]);
  const std::scoped_lock lock(mutex_);
  if (told.contains("xid")) {
    const Count xid = told["xid"];
    ++health_.xids[xid];
    xids_("{}: the driver reports Xid {}", device_.name, xid);
    if (std::ranges::count(xids_that_need_reset, xid) > 0)
      std::tie(health_.need, health_.need_reason) =
          std::pair("reset", fmt::format("it has had Xid {}", xid));
    return;
  }
  GpuHealth next = readings_in(told);
  next.xids = std::move(health_.xids);
  health_ = std::move(next);
}

void GpuWatch::note_error(const std::string& error) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(health_.error, error) != error)
    log::warning("{}: its health cannot be read: {}", device_.name, error);
}

// A reset fails while any process has the GPU open. So the command waits for the workers to end,
// and nothing looks at the GPU until the command has.
void GpuWatch::announce_need(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const DeviceSpec device = device_;
  const std::string reason =
      fmt::format("it needs a {}, since {}", health_.need, health_.need_reason);
  const Command command = hardware_.quarantine_command(device, reason, health_.need);
  lock.unlock();
  log::error("{}: {}; it is quarantined until then", device.name, reason);
  if (command.arguments.empty()) return;
  for (const Instant start = Clock::now();
       !engine_.has_let_go_of(device.identity()) && Clock::now() - start < leaving_patience;) {
    if (stop.stop_requested()) return;
    std::this_thread::sleep_for(moment);
  }
  try {
    ChildProcess child(command);
    while (!child.ended() && !stop.stop_requested()) std::this_thread::sleep_for(moment);
    log::info("{}: on_quarantine {}", device.name, child.fate());
  } catch (const std::system_error& error) {
    log::error("{}: on_quarantine: {}", device.name, error.what());
  }
}

}  // namespace spectrad
