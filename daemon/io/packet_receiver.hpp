// Receives the datagrams of one stream, from any number of UDP sockets, for an input of any packet
// format. It turns away strangers, counts what the kernel drops, and warns of small socket buffers.
//
// The input's own thread calls it. That parses the datagrams where they lie, and gives their
// payloads to `Intake::store`, so each is copied once.
#pragma once

#include <condition_variable>
#include <deque>

#include "daemon/io/packet_settings.hpp"
#include "daemon/io/socket_reader.hpp"
#include "daemon/log/log.hpp"

namespace spectrad {

Address sender_of(const Datagrams& datagrams);

class PacketReceiver {
 public:
  // It opens the sockets, or throws Refusal.
  PacketReceiver(const InputContext& context, const PacketSettings& settings);

  // These three are for any thread.
  std::string location() const;
  std::string key() const;  // It tells these sockets from all others, also in the next process.
  void restrict_to(const Access& access);

  void start();

  // All that has come, after waiting up to so long for any. Each thread's are in their order.
  std::vector<Datagrams> take(Duration patience);

  // All that reached a socket before this time has been taken. Judge silences and losses by it, and
  // not by the clock, so that a pause of this machine is never taken for one.
  Instant caught_up() const { return caught_up_; }

  // If so, the input has to copy the packets that it keeps, and let go of their memory.
  bool is_short_of_memory() const;

  // After `finish`, go on taking until it has finished.
  void finish();
  bool has_finished();

 private:
  void warn_of_small_buffer(const Port& port) const;
  void count_drops();
  bool turns_away(const Datagrams& datagrams, const Access& access);

  const std::string stream_;
  const InputSignal signal_;
  const std::vector<std::shared_ptr<const Port>> ports_;
  const Count threads_;
  Ring& ring_;
  Instant caught_up_;
  Instant drops_counted_;
  log::Throttle warnings_{log::Level::warning};

  std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<const Access> access_;
  std::vector<Datagrams> waiting_;
  std::deque<SocketReader> readers_;
};

// Calls `visit` with the bytes of each datagram.
template <class Visit>
void for_each_datagram(const Datagrams& datagrams, Visit visit) {
  const Count size = std::ssize(datagrams.bytes);
  const Count step = datagrams.datagram_bytes;
  for (Count first = 0; first < size; first += step) {
    // Another core has written them, so the beginnings of the next ones are fetched meanwhile.
    for (Count at = first; at <= first + 256 && at < std::ssize(datagrams.next_bytes); at += 64)
      __builtin_prefetch(&datagrams.next_bytes[at]);
    visit(datagrams.bytes.subspan(first, std::min(step, size - first)));
  }
}

}  // namespace spectrad
