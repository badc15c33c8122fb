// How to reach a NATS broker, and what to ask of the streams that are made in it.
#pragma once

#include <filesystem>

#include "pipeline/base/options.hpp"

namespace spectrad {

struct BrokerConfig {
  std::vector<std::string> servers;  // As URLs, with no secret in them.
  std::string user;
  std::string password;
  std::string token;
  std::string nkey;  // The public one.
  std::filesystem::path seed;
  std::filesystem::path credentials;
  std::filesystem::path ca;
  std::filesystem::path certificate;
  std::filesystem::path key;
  std::string unavailable;  // Why a secret is missing. Then it cannot serve.

  std::string text() const;
  bool uses_tls() const;
  bool operator==(const BrokerConfig&) const = default;
};

struct BrokerStore {
  BrokerConfig broker;
  std::optional<Count> replicas;
  std::optional<Count> bytes;

  bool operator==(const BrokerStore&) const = default;
};

// A broker is written as a URL, as a list of them, or as a map with `servers`.
ValueType broker_type();
BrokerStore read_broker(const Setting& setting, const std::filesystem::path& folder);

// On the command line: "nats://HOST:PORT,HOST:PORT/stream/product".
struct BrokerAddress {
  BrokerConfig broker;
  std::vector<std::string> names;
};

bool is_broker_address(std::string_view text);

// `options` is a map of the keys that a configuration has beside `servers`, or empty.
BrokerAddress read_broker_address(const std::string& text, Count names, Setting options);

}  // namespace spectrad
