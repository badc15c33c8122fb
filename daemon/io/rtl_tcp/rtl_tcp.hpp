// The beginning of a connection to rtl_tcp: its greeting, and the commands that tune it. Only
// source files include this.
#pragma once

#include "config/config.hpp"
#include "daemon/net/tcp.hpp"

namespace spectrad {

// So many samples at the start of a connection may be from before the server obeyed its commands.
Count stale_samples(const RtlTcpSource& source);

// It lives on its loop, and begins nothing there once it is closed.
class RtlTcpHandshake {
 public:
  using Outcome = std::function<void(Socket, const std::string& failure)>;

  RtlTcpHandshake(EventLoop& loop, const RtlTcpSource& source);

  // Without a failure, the socket's next byte is a sample's first.
  void begin(Socket socket, Outcome outcome);
  void close();

 private:
  std::string conclude(const ErrorCode& error);

  const std::string commands_;
  Socket socket_;
  Timer deadline_;
  std::array<char, 12> greeting_{};
  bool closed_ = false;
};

}  // namespace spectrad
