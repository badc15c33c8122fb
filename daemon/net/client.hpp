// A blocking TCP connection, for the commands that talk to a daemon.
#pragma once

#include <chrono>
#include <span>
#include <stdexcept>

#include "config/address.hpp"
#include "pipeline/link/descriptor.hpp"

namespace spectrad {

// It could not be made, or has broken. The message names the address.
class ConnectionError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Client {
 public:
  // With a token, it says hello first.
  explicit Client(const Address& address, const std::string& token = {});

  // Fails when bytes that were sent have gone unacknowledged by TCP for so long.
  void give_up_after(std::chrono::milliseconds silence) const;

  void send(std::span<const std::byte> bytes) const;
  Count receive(std::span<std::byte> room) const;  // 0 when the peer has closed.

  // True if something can be received within that time.
  bool hears_within(std::chrono::milliseconds patience) const;

  void stop_sending() const;

  // Says that nothing more will come, and waits until the peer has read it all and closed.
  void finish() const;

  int descriptor() const { return socket_.get(); }

 private:
  [[noreturn]] void fail(const std::string& attempt) const;
  std::string name_;
  Descriptor socket_;
};

}  // namespace spectrad
