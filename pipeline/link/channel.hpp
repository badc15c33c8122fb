// One end of the Unix socket between the daemon and a worker.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "pipeline/link/descriptor.hpp"
#include "pipeline/link/messages.hpp"

namespace spectrad {

// One message, on any Unix socket. Returns what sendmsg does.
Count send_with_files(const Descriptor& socket, std::span<const std::byte> bytes,
                      std::span<const int> files);

class Channel {
 public:
  enum class Outcome { moved, would_block, closed };

  // The first end never blocks, and is the daemon's. The second is to be inherited by a worker.
  static std::pair<Channel, Descriptor> make_pair();
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  // Messages are atomic, so several threads may send.
  Outcome send(const Message& message, std::span<const int> files = {}) const;
  Outcome receive(Message& message, std::vector<Descriptor>& files) const;

  int descriptor() const { return socket_.get(); }

 private:
  Descriptor socket_;
};

}  // namespace spectrad
