// The settings of the input and the output `zeromq`.
#pragma once

#include "config/transport.hpp"

namespace spectrad {

struct ZeroMqSource final : Comparable<ZeroMqSource, InputSource> {
  std::string endpoint;
  std::string topic;

  std::unique_ptr<Input> open(const InputContext& context) const override;
  std::string terms() const override { return "zeromq raw"; }
  bool operator==(const ZeroMqSource&) const = default;
};

struct ZeroMqTarget final : OutputTarget {
  Address address;
  bool pushes = false;  // True for a PUSH socket, which waits for its reader, and false for PUB.
  bool raw = false;
  bool tags = false;
  Access access;
  std::vector<std::string> allow;  // The networks of `access` as the user wrote them, for libzmq.

  std::unique_ptr<Output> open(const OutputContext& context) const override;
  std::string identity() const override;
  std::vector<ListeningAddress> listens_on() const override { return {{address}}; }
  Access admits() const override { return access; }
  std::string summary() const override;
};

}  // namespace spectrad
