// The daemon's health, judged from what its devices, inputs and outputs have done.
#pragma once

#include "daemon/engine/engine.hpp"
#include "daemon/gpu/gpu_health.hpp"
#include "daemon/io/input.hpp"
#include "daemon/io/output.hpp"

namespace spectrad {

constexpr std::array<std::string_view, 4> statuses{"ok", "degraded", "starting", "down"};
constexpr std::array<std::string_view, 6> device_states{"starting",    "running", "restarting",
                                                        "quarantined", "reserve", "drained"};
constexpr std::array<std::string_view, 9> stream_states{
    "flowing", "idle",   "connecting", "waiting_for_output", "waiting_for_device", "dropping",
    "ended",   "failed", "behind"};

struct OutputHealth {
  std::string product;
  std::string kind;
  std::string location;
  OutputStatus status;
  std::string name;  // As configured, whichever file or port it has at present.
  Recipient recipient = Recipient::readers;
  std::optional<Readings> readings;  // Only for the metrics.
};

struct StreamHealth {
  std::string name;
  std::string input_kind;
  std::string input_location;
  std::optional<Seconds> idle_timeout;
  InputStatus input;
  StreamStatus engine;
  std::vector<OutputHealth> outputs;
  std::string state;    // Set by `judge`,
  bool silent = false;  // as this is: past its idle_timeout.
  Seconds waited{};     // In all, while it was waiting or behind. Set by `WaitingTimes`.

  // How long ago the samples were due that it is now working on.
  Duration lag() const { return std::max({engine.lag, engine.output_delay, input.lag}); }
};

struct Reloads {
  Count applied = 0;
  Count refused = 0;
  std::string refusal;  // If the last was refused.
};

struct Health {
  Duration uptime{};
  std::vector<DeviceStatus> devices;
  std::vector<StreamHealth> streams;
  std::string status;                 // Set by `judge`,
  std::vector<std::string> problems;  // with its reasons.
  Reloads reloads;
  std::map<std::string, GpuHealth> gpus;  // By device.

  bool serving() const { return status == "ok" || status == "degraded"; }
};

void judge(Health& health, Instant now);

// Adds up, from one judged health to the next, how long each stream has waited or been behind.
class WaitingTimes {
 public:
  void update(Health& health);

 private:
  Duration last_uptime_{};
  std::map<std::string, Seconds> totals_;
};

std::string_view name_of(DeviceState state);
std::string summarise(const Health& health);  // In a line.
std::string to_json(const Health& health);

}  // namespace spectrad
