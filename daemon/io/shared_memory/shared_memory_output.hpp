// The output `shared_memory`: readers on this machine see results where the device has put them.
#pragma once

#include "config/transport.hpp"

namespace spectrad {

struct SharedMemoryTarget final : OutputTarget {
  std::filesystem::path socket;
  bool wait_when_slow = false;

  std::unique_ptr<Output> open(const OutputContext& context) const override;
  std::string identity() const override { return summary(); }
  std::string summary() const override { return "shared_memory " + socket.native(); }
  std::vector<std::filesystem::path> local_sockets() const override { return {socket}; }
};

}  // namespace spectrad
