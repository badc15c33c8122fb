// What `spectrad bench` feeds the engine with, and the bare socket loop that it compares with.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <thread>

#include "config/address.hpp"
#include "daemon/formats/recording.hpp"
#include "pipeline/base/clock.hpp"
#include "pipeline/graph/sample_format.hpp"

namespace spectrad {

// Fills `room` with a stream's bytes from `offset` on.
using Filler = std::function<void(Count offset, std::span<std::byte> room)>;

// A tone in noise as integers, which joins up with itself when it is repeated.
struct BenchSignal {
  static constexpr Count usual_ring_bytes = 256 * MiB;
  static constexpr Count period = 8;
  static constexpr double frequency = 1.0 / period;
  static constexpr double amplitude = 0.5;
  static constexpr double noise = 0.1;
  BenchSignal(const std::string& format, Count channels);
  Filler repeated() const;

  Count samples() const { return layout.samples_in(std::ssize(bytes)); }

  SampleLayout layout;
  std::vector<std::byte> bytes;
};

// Writes the signal on its first lap of the ring, and from then on only claims to.
std::shared_ptr<Recording> make_full_ring(Filler filler, Count ring_bytes);

// The same through spectrad.h, as a device would whose DMA costs the processor nothing. It ends
// when the daemon does. A pulse takes the signal's place once, about so many samples in.
struct BenchPulse {
  SampleIndex after = 0;
  std::vector<std::byte> bytes;
};
std::jthread produce(const BenchSignal& signal, const std::string& socket, BenchPulse pulse = {});

// Sends the signal as fast as it is taken, until the thread is stopped or the peer closes. With
// `pieces` it is framed, and shares that count of pieces with the other connections of its stream.
// With `uses_sendfile`, a piece is 4 MiB, and the sender copies nothing.
std::jthread flood(const BenchSignal& signal, const Address& address, bool uses_sendfile,
                   std::atomic<Count>* pieces = nullptr);

// Bytes a second that the best of a few kinds of bare `recv` loop take from `flood` into a ring.
double measure_bare_recv(const BenchSignal& signal, Count ring_bytes, Count connections,
                         bool uses_sendfile, Seconds duration);

Seconds time_on(clockid_t clock);

}  // namespace spectrad
