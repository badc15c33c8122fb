// One more connection of a framed sender, with a thread that writes its share of the pieces.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include "daemon/net/client.hpp"

namespace spectrad {

class Stripe {
 public:
  struct Message {
    std::string line;
    std::span<const std::byte> payload;
    std::shared_ptr<const void> owner;
  };

  // If it breaks it shuts `main` down, so that the sender starts afresh with all its connections.
  Stripe(Client client, const Client& main);

  // Waits while a few messages are ahead of it. Throws ConnectionError once it has broken.
  void send(Message message);
  std::size_t backlog() const;

 private:
  void run(const std::stop_token& stop);

  const Client client_;
  const Client& main_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Message> waiting_;
  std::optional<std::string> failure_;
  std::jthread thread_;
};

}  // namespace spectrad
