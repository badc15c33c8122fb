// What `spectrad send` does for a pool: the forwarder of a daemon, behind a ring of its own.
#pragma once

#include "daemon/engine/worker_group.hpp"
#include "daemon/io/intake.hpp"
#include "daemon/io/nats/forwarder.hpp"

namespace spectrad {

// It throws once the broker has taken nothing for `patience`.
class PoolSender {
 public:
  // Bytes of no known format are taken to be what the pool asks for.
  PoolSender(const BrokerAddress& address, const InputSignal* signal, Seconds patience);

  void begin_segment(std::optional<Timestamp> time, Count missing_before);
  void send(std::span<const std::byte> bytes);
  void finish();  // The segment ends, and is stored.

 private:
  PoolSender(const BrokerAddress& address, const nats::Terms& terms, const InputSignal* signal,
             Seconds patience);

  void wait();

  const Seconds patience_;
  const InputConfig config_;
  SharedRing ring_;
  InputActivity activity_;
  Intake intake_;
  Forwarder forwarder_;
  SampleIndex delivered_ = 0;
  Instant progressed_ = Clock::now();
};

}  // namespace spectrad
