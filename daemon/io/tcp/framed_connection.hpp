// One framed sender's socket: its bytes in, and acknowledgements out. Only source files include
// this. It lives on its socket's loop, and its handlers keep it alive.
#pragma once

#include "daemon/io/tcp/framed_session.hpp"
#include "daemon/net/tcp.hpp"

namespace spectrad {

class FramedConnection : public std::enable_shared_from_this<FramedConnection> {
 public:
  struct Farewell {
    std::string story;  // Continues "sender PEER".
    bool is_warning = false;
    Count samples = 0;
  };

  FramedConnection(Socket socket, Assembly& assembly, const SampleLayout& layout,
                   std::function<void(const FramedConnection*, const Farewell&)> on_close);

  // These are for any thread. The first `poke` starts it.
  void poke();
  void dismiss(std::string how);
  bool is_dismissed() const { return dismissed_; }
  bool has_spoken() const { return has_spoken_; }
  const IpAddress& ip() const { return ip_; }
  const std::string& peer() const { return peer_; }
  SampleIndex delivered_as_told() const { return delivered_as_told_; }

 private:
  void pump();
  std::optional<Count> read(std::span<std::byte> room);
  void await_bytes();
  void acknowledge();
  void flush();
  void refuse(const std::string& reason);
  void linger();
  void say_farewell(const std::string& how, bool is_warning);

  Socket socket_;
  Timer lingering_;
  Timer header_deadline_;
  std::optional<Count> timed_header_;
  const IpAddress ip_;
  const std::string peer_;
  const Instant connected_at_ = Clock::now();
  Assembly& assembly_;
  const SampleLayout layout_;
  const std::function<void(const FramedConnection*, const Farewell&)> on_close_;
  FramedSession session_;
  ErrorCode read_error_;
  std::optional<framing::Ack> told_;
  std::string unsent_;
  std::atomic<SampleIndex> delivered_as_told_ = 0;
  std::atomic<bool> dismissed_ = false;
  std::atomic<bool> has_spoken_ = false;
  bool held_ = true;
  bool awaits_room_to_write_ = false;
  bool closed_ = false;
};

}  // namespace spectrad
