// Reads a product from a broker, as the bytes of the wire format. It keeps no state in the broker,
// so any server can answer, and a reader that is killed leaves nothing behind.
#pragma once

#include "daemon/io/nats/broker.hpp"
#include "daemon/io/nats/sorter.hpp"
#include "daemon/log/log.hpp"

namespace spectrad::nats {

class ResultFeed {
 public:
  // Throws if the broker cannot be reached now. Later it is tried for ever.
  ResultFeed(const BrokerAddress& address, bool from_start);

  // Waits until there is something.
  Count receive(std::span<std::byte> room);

 private:
  void fetch();

  Broker broker_;
  const BrokerStream broker_stream_;
  const BrokerStream queue_;
  Sorter sorter_;
  Count sequence_ = 1;
  std::string mark_;  // Of the JetStream stream in which that counts.
  Instant next_check_;
  std::string unread_;
  std::size_t read_ = 0;
  std::string trouble_;
};

}  // namespace spectrad::nats
