#include "daemon/input/tcp_input.hpp"

#include <poll.h>

#include <deque>

#include "daemon/input/intake.hpp"
#include "daemon/net/dialer.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

// Receives from one sender after another. How they come is for the classes below.
class TcpInput : public RawInput {
 public:
  TcpInput(const std::string& stream, const InputConfig& config, Ring& ring, EventLoop& loop)
      : RawInput(stream, config, ring), loop_(loop), socket_(loop) {}

  void stop() final {
    asio::post(loop_, [this] {
      stop_at_bytes_ = bytes_ + most_in_transit;
      stop_looking();
      if (!receiving()) return set_state(InputState::ended);
      ErrorCode ignored;
      socket_.cancel(ignored);
    });
  }

 protected:
  virtual void sender_left() = 0;
  virtual void stop_looking() = 0;

  bool receiving() const { return socket_.is_open(); }
  bool stopping() const { return stop_at_bytes_.has_value(); }
  Count bytes_received() const { return bytes_; }
  const std::string& peer() const { return peer_; }

  // Bytes, or the sender's goodbye, wait to be read.
  bool has_unread() {
    pollfd readable{socket_.native_handle(), POLLIN};
    return ::poll(&readable, 1, 0) > 0;
  }

  void receive_from(Socket socket) {
    socket_ = std::move(socket);
    keep_alive(socket_);
    peer_ = peer_of(socket_);
    connected_at_ = Clock::now();
    connections_("{}: sender {} connected", intake().stream(), peer_);
    set_state(InputState::connected, peer_);
    read();
  }

 private:
  void read() {
    if (stop_at_bytes_ && (bytes_ >= *stop_at_bytes_ || !has_unread())) {
      return disconnect("was disconnected");
    }
    const std::span<std::byte> room = intake().room();
    if (room.empty()) {
      return intake().await_room([this] { asio::post(loop_, [this] { read(); }); });
    }
    socket_.async_read_some(
        asio::buffer(room.data(), room.size()), [this](const ErrorCode& error, std::size_t bytes) {
          intake().filled(static_cast<Count>(bytes));
          bytes_ += static_cast<Count>(bytes);
          if (!error || error == asio::error::operation_aborted) return read();
          disconnect(error == asio::error::eof ? "left" : "was lost (" + error.message() + ")");
        });
  }

  void disconnect(const std::string& how) {
    ErrorCode ignored;
    socket_.close(ignored);
    connections_("{}: sender {} {} after {} in {}", intake().stream(), peer_, how,
                 plural(intake().end(), "sample"), format_duration(Clock::now() - connected_at_));
    set_state(stopping() ? InputState::ended : InputState::unconnected);
    if (!stopping()) sender_left();
  }

  EventLoop& loop_;
  Socket socket_;
  std::string peer_;
  Instant connected_at_;
  Count bytes_ = 0;
  std::optional<Count> stop_at_bytes_;
  log::Throttle connections_{log::Level::info};
};

// In `nc < first; nc < second` the second connects while the first's last bytes are still being
// read. So a newcomer waits until it is plain that the present sender is staying.
class ListeningInput final : public TcpInput {
 public:
  ListeningInput(const std::string& stream, const InputConfig& config, Ring& ring,
                 const Address& address, EventLoop& event_loop)
      : TcpInput(stream, config, ring, event_loop),
        listener_(event_loop, address),
        review_(event_loop) {}

  std::string kind() const override { return "listen"; }
  std::string location() const override { return listener_.address().text(); }

  void start() override {
    listener_.start([this](Socket socket) { admit(std::move(socket)); });
  }

 private:
  static constexpr std::size_t most_waiting = 64;
  static constexpr auto grace = 500ms;

  void admit(Socket socket) {
    if (!receiving()) return receive_from(std::move(socket));
    if (waiting_.size() == most_waiting) return refuse(socket);
    waiting_.push_back(std::move(socket));
    if (waiting_.size() == 1) review_later(bytes_received());
  }

  void review_later(Count bytes_then) {
    review_.expires_after(grace);
    review_.async_wait([this, bytes_then](const ErrorCode& error) {
      if (error || waiting_.empty()) return;
      if (has_unread() && bytes_received() - bytes_then < most_in_transit) {
        return review_later(bytes_then);
      }
      for (; !waiting_.empty(); waiting_.pop_front()) refuse(waiting_.front());
    });
  }

  void refuse(Socket& socket) {
    refusals_(
        "{}: turned away sender {}, because {} is sending and a raw input takes one at a time",
        intake().stream(), peer_of(socket), peer());
    turn_away(socket);
  }

  void sender_left() override {
    if (waiting_.empty()) return;
    Socket next = std::move(waiting_.front());
    waiting_.pop_front();
    review_later(bytes_received());
    receive_from(std::move(next));
  }

  void stop_looking() override {
    listener_.close();
    for (; !waiting_.empty(); waiting_.pop_front()) refuse(waiting_.front());
  }

  Listener listener_;
  std::deque<Socket> waiting_;
  Timer review_;
  log::Throttle refusals_{log::Level::warning};
};

class ConnectingInput final : public TcpInput {
 public:
  ConnectingInput(const std::string& stream, const InputConfig& config, Ring& ring,
                  const Address& address, EventLoop& event_loop)
      : TcpInput(stream, config, ring, event_loop), dialer_(event_loop, stream, address) {}

  std::string kind() const override { return "connect"; }
  std::string location() const override { return dialer_.address().text(); }

  void start() override {
    set_state(InputState::connecting);
    dialer_.start(
        [this](Socket socket) {
          bytes_at_connect_ = bytes_received();
          receive_from(std::move(socket));
        },
        [this](const std::string& why) { set_state(InputState::connecting, why); });
  }

 private:
  void sender_left() override { dialer_.redial(bytes_received() > bytes_at_connect_); }
  void stop_looking() override { dialer_.close(); }

  Dialer dialer_;
  Count bytes_at_connect_ = 0;
};

}  // namespace

std::unique_ptr<Input> listen_for_samples(const std::string& stream, const InputConfig& config,
                                          Ring& ring, const Address& address, EventLoop& loop) {
  return std::make_unique<ListeningInput>(stream, config, ring, address, loop);
}

std::unique_ptr<Input> connect_for_samples(const std::string& stream, const InputConfig& config,
                                           Ring& ring, const Address& address, EventLoop& loop) {
  return std::make_unique<ConnectingInput>(stream, config, ring, address, loop);
}

}  // namespace spectrad
