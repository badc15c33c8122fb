// What a protocol does on a new connection before bare samples follow, such as reading a greeting.
// This header includes Asio, so only source files include it.
#pragma once

#include "daemon/io/intake.hpp"
#include "daemon/net/tcp.hpp"

namespace spectrad {

// The input that owns it makes all calls, on its event loop.
class Handshake {
 public:
  // If `failure` is empty, the socket's next byte is the first of a sample.
  using Outcome = std::function<void(Socket socket, const std::string& failure)>;

  virtual ~Handshake() = default;

  // Is called once, before the others. A connection that the input inherits from its predecessor
  // has had its handshake already.
  virtual void start(Intake& intake, bool inherits_connection) = 0;

  virtual void begin(Socket socket, Outcome outcome) = 0;

  // No outcome is reported after this.
  virtual void close() = 0;
};

}  // namespace spectrad
