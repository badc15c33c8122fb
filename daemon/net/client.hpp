// A blocking TCP connection, for the commands that talk to a daemon.
#pragma once

#include <chrono>
#include <span>

#include "config/address.hpp"
#include "pipeline/link/descriptor.hpp"

namespace spectrad {

// Failures throw std::runtime_error, naming the address.
class Client {
 public:
  explicit Client(const Address& address);

  void send(std::span<const std::byte> bytes) const;
  Count receive(std::span<std::byte> room) const;  // 0 when the peer has closed.

  // True if something can be received within that time.
  bool hears_within(std::chrono::milliseconds patience) const;

  // Says that nothing more will come, and waits until the peer has read it all and closed.
  void finish() const;

  int descriptor() const { return socket_.get(); }

 private:
  [[noreturn]] void fail(const std::string& attempt) const;
  std::string name_;
  Descriptor socket_;
};

}  // namespace spectrad
