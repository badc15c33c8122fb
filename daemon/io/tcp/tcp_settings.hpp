// The settings of the inputs and outputs `listen` and `connect`.
#pragma once

#include "config/transport.hpp"

namespace spectrad {

struct TcpSource final : Comparable<TcpSource, InputSource> {
  Address address;
  bool connects = false;  // True if it connects to its sender, and false if it listens.
  bool framed = false;

  std::unique_ptr<Input> open(const InputContext& context) const override;
  std::string terms() const override;
  bool continues(const InputSource& before) const override { return !connects || equals(before); }
  std::vector<ListeningAddress> listens_on() const override;
  bool operator==(const TcpSource&) const = default;
};

struct TcpTarget final : OutputTarget {
  Address address;
  bool connects = false;  // True if it connects to its one reader, and false if it listens.
  bool raw = false;
  bool wait_when_slow = false;
  Count keep_bytes = 0;  // For readers that resume.
  Access access;

  std::unique_ptr<Output> open(const OutputContext& context) const override;
  std::string identity() const override { return summary() + (raw ? " raw" : ""); }
  std::string terms(const Description& description) const override;
  std::vector<ListeningAddress> listens_on() const override;
  Access admits() const override { return access; }
  std::string summary() const override {
    return (connects ? "connect " : "listen ") + address.text();
  }
};

}  // namespace spectrad
