// What `spectrad bench` feeds the engine with, and the bare socket loop that it compares with.
#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "config/address.hpp"
#include "daemon/input/recording.hpp"

namespace spectrad {

// Fills `room` with a stream's bytes from `offset` on.
using Filler = std::function<void(Count offset, std::span<std::byte> room)>;

// A tone in noise as ci8, which joins up with itself when it is repeated.
struct BenchSignal {
  static constexpr double frequency = 0.125;
  static constexpr double amplitude = 0.5;
  static constexpr Count sample_bytes = 2;

  BenchSignal();
  Filler repeated() const;

  std::vector<std::byte> bytes;
};

// Writes the signal on its first lap of the ring, and from then on only claims to.
std::shared_ptr<Recording> make_full_ring(Filler filler, Count ring_bytes);

// Sends the signal as fast as it is taken, until the thread is stopped or the peer closes.
std::jthread flood(const BenchSignal& signal, const Address& address);

// Samples a second that the best of a few bare `recv` loops takes from `flood` into a ring.
double measure_bare_recv(const BenchSignal& signal, Count ring_bytes, Seconds duration);

}  // namespace spectrad
