// The daemon's health, judged from what its devices, inputs and outputs have done.
#pragma once

#include "daemon/engine/engine.hpp"
#include "daemon/input/input.hpp"
#include "daemon/output/output.hpp"

namespace spectrad {

struct OutputHealth {
  std::string product;
  std::string kind;
  std::string location;
  OutputStatus status;
};

struct StreamHealth {
  std::string name;
  std::string input_kind;
  std::string input_location;
  std::optional<Seconds> idle_timeout;
  InputStatus input;
  StreamStatus engine;
  std::vector<OutputHealth> outputs;
  std::string state;  // Set by `judge`.
};

struct Health {
  Duration uptime{};
  std::vector<DeviceStatus> devices;
  std::vector<StreamHealth> streams;
  std::string status;                 // Set by `judge`,
  std::vector<std::string> problems;  // with its reasons.

  bool serving() const { return status == "ok" || status == "degraded"; }
};

void judge(Health& health, Instant now);

std::string_view name_of(DeviceState state);
std::string to_json(const Health& health);

}  // namespace spectrad
