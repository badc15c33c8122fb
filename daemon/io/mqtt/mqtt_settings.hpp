// The settings of the output `mqtt`.
#pragma once

#include "config/transport.hpp"

namespace spectrad {

struct MqttBroker {
  Address address;
  bool uses_tls = false;
  std::string user;
  std::string password;
  std::filesystem::path ca;  // Empty for the system's authorities.
  std::filesystem::path certificate;
  std::filesystem::path key;

  bool operator==(const MqttBroker&) const = default;
};

struct MqttTarget final : OutputTarget {
  MqttBroker broker;
  std::string topic;
  bool sends_values = true;
  Count buffer_bytes = 0;
  std::string unavailable;  // Why a secret is missing.

  std::unique_ptr<Output> open(const OutputContext& context) const override;
  std::string url() const;
  std::string identity() const override { return "mqtt " + url(); }
  std::string summary() const override;
  std::string obstacle() const override { return unavailable; }
};

}  // namespace spectrad
