// Reads one UDP socket on a thread of its own, many datagrams with each call. `PacketReceiver` has
// one or several for each address.
#pragma once

#include <sys/socket.h>

#include <atomic>
#include <functional>
#include <span>
#include <thread>

#include "daemon/net/ports.hpp"
#include "pipeline/base/clock.hpp"

namespace spectrad {

// Datagrams of one sender that the kernel has joined. All but the last have `datagram_bytes`.
struct Datagrams {
  std::span<const std::byte> bytes;
  Count datagram_bytes = 0;
  sockaddr_storage peer{};
  Instant arrived;
  std::shared_ptr<const void> memory;     // The bytes stay in place while a copy of this lives.
  std::span<const std::byte> next_bytes;  // Those that are parsed next, to be prefetched.
};

class SocketReader {
 public:
  // The most that its datagrams take while they wait. It then leaves them to the socket's buffer.
  static constexpr Count memory_bytes = 64 * MiB;

  // `hand_over` is called on its thread, and with nothing when that ends.
  SocketReader(std::shared_ptr<const Port> port,
               std::function<void(std::vector<Datagrams>)> hand_over);

  const Port& port() const { return *port_; }

  // It goes on until the socket is empty, but for a tenth of a second at most.
  void finish() { finish_by_ = Clock::now() + std::chrono::milliseconds(100); }
  bool has_finished() const { return has_finished_; }

  bool is_short_of_memory() const;

  // All that reached the socket before this time has been handed over. For one thread.
  Instant caught_up();

 private:
  struct Chunks;

  void run(const std::stop_token& quit);
  bool receive();

  const std::shared_ptr<const Port> port_;
  const std::function<void(std::vector<Datagrams>)> hand_over_;
  const std::shared_ptr<Chunks> chunks_;
  std::shared_ptr<std::byte> chunk_;
  std::span<std::byte> unused_;  // Of that chunk.
  Instant last_arrival_;
  bool is_busy_ = false;  // That came soon after the one before.
  std::atomic<bool> is_receiving_ = false;
  std::atomic<Instant> emptied_{};
  Instant caught_up_;
  std::atomic<Instant> finish_by_ = never;
  std::atomic<bool> has_finished_ = false;
  std::jthread thread_;
};

}  // namespace spectrad
