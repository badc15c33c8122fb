// The settings of what uses a NATS broker: the input of a pool, `forward`, and the output `nats`.
#pragma once

#include "config/transport.hpp"
#include "daemon/io/nats/broker_settings.hpp"
#include "pipeline/graph/pieces.hpp"

namespace spectrad {

struct NatsSource final : Comparable<NatsSource, InputSource> {
  BrokerStore store;
  double piece_seconds = 0;

  // These follow from the stream's products, and are set by `join_pool`.
  Cutting cutting;
  std::string products;  // A digest, by which daemons know that they compute the same.
  Count product_count = 0;

  std::unique_ptr<Input> open(const InputContext& context) const override;
  std::string terms() const override { return "nats raw"; }
  bool is_pooled() const override { return true; }
  std::string obstacle() const override { return store.broker.unavailable; }
  std::vector<std::string> remarks(const StreamConfig& stream) const override;
  bool operator==(const NatsSource&) const = default;
};

struct NatsForward final : Comparable<NatsForward, ForwardTarget> {
  BrokerConfig broker;

  std::unique_ptr<Input> open(std::unique_ptr<Input> input,
                              const InputContext& context) const override;
  std::string obstacle() const override { return broker.unavailable; }
  std::string summary() const override { return "the pool at " + broker.text(); }
  bool operator==(const NatsForward&) const = default;
};

struct NatsTarget final : OutputTarget {
  BrokerStore store;
  bool waits = false;
  bool is_pooled = false;  // True if its stream has a pool's input.

  std::unique_ptr<Output> open(const OutputContext& context) const override;
  std::string identity() const override { return summary() + (is_pooled ? " pool" : ""); }
  std::string obstacle() const override { return store.broker.unavailable; }
  std::string summary() const override { return "nats " + store.broker.text(); }
};

}  // namespace spectrad
