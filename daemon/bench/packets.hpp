// The VITA 49 packets that `spectrad bench` sends, and the bare loop that it compares with.
#pragma once

#include "daemon/bench/sources.hpp"

namespace spectrad {

// Sends one stream over the loopback, from a thread for each address. UDP cannot make a sender
// wait, so these stay within a socket buffer of what has been received. That finds the highest rate
// at which nothing is lost.
class PacketFlood {
 public:
  // `received` tells the bytes of samples that the other end has dealt with.
  PacketFlood(const BenchSignal& signal, const std::vector<Address>& addresses, Count packet_bytes,
              std::function<Count()> received);

 private:
  void send(const BenchSignal& signal, const Address& address, Count packet_bytes,
            const std::stop_token& stop);

  std::atomic<Count> bursts_ = 0;
  std::atomic<Count> allowed_bytes_ = 0;
  std::vector<std::jthread> threads_;
};

// Bytes of samples a second that a `recvmmsg` loop with GRO on each socket takes from such a flood.
double measure_bare_packets(const BenchSignal& signal, Count sockets, Count packet_bytes,
                            Seconds duration);

}  // namespace spectrad
