#include "daemon/io/tcp/tcp_input.hpp"

#include <poll.h>

#include <deque>

#include "daemon/io/intake.hpp"
#include "daemon/io/tcp/foreign_protocol.hpp"
#include "daemon/io/tcp/handshake.hpp"
#include "daemon/net/dialer.hpp"
#include "daemon/net/listener.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

// Bytes, or the sender's goodbye, wait to be read.
bool has_unread(Socket& socket) {
  pollfd readable{socket.native_handle(), POLLIN};
  return ::poll(&readable, 1, 0) > 0;
}

// Samples that begin like another protocol, and then pause, are taken after so long.
constexpr auto opening_patience = 500ms;

Count unread_bytes(const Socket& socket) {
  ErrorCode ignored;
  return static_cast<Count>(socket.available(ignored));
}

// It leaves the bytes unread.
Opening opening_of(Socket& socket) {
  std::array<char, longest_opening> bytes{};
  if (unread_bytes(socket) == 0) return {};  // Peeking would clear the socket's error.
  const ssize_t size =
      ::recv(socket.native_handle(), bytes.data(), bytes.size(), MSG_PEEK | MSG_DONTWAIT);
  return judge_opening({bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))});
}

// Receives from one sender after another. How they come is for the classes below.
class TcpInput : public RawInput {
 public:
  TcpInput(const std::string& stream, const InputConfig& config, Ring& ring, EventLoop& loop)
      : RawInput(stream, config, ring), loop_(loop), socket_(loop), pause_(loop) {}

  void start(Senders inherited) final {
    intake().begin(inherited.unwanted_bytes);
    asio::post(loop_, [this, sockets = std::move(inherited.sockets)]() mutable {
      look(std::move(sockets));
      if (!receiving()) intake().end();
    });
  }

  void stop() final {
    asio::post(loop_, [this] { wind_down(most_in_transit); });
  }

  void interrupt() final {
    asio::post(loop_, [this] {
      interrupted_ = true;
      wind_down(0);
    });
  }

  Senders release_senders() final { return std::move(released_); }

 protected:
  virtual void look(std::vector<Descriptor> inherited) = 0;
  virtual void sender_left() = 0;
  virtual std::deque<Socket> stop_looking() = 0;  // Returns those that wait.

  EventLoop& loop() { return loop_; }
  Socket& socket() { return socket_; }
  bool receiving() const { return socket_.is_open(); }
  bool stopping() const { return stop_at_bytes_.has_value(); }
  Count bytes_received() const { return bytes_; }
  bool has_sent() const { return bytes_ > bytes_at_connect_; }
  const std::string& peer() const { return peer_; }

  // Its last read then ends as if it had left.
  void dismiss(std::string why) {
    if (!receiving()) return;
    dismissal_ = std::move(why);
    wake_reading();
  }

  void receive_from(Socket socket) {
    socket_ = std::move(socket);
    is_screened_ = intake().has_begun();
    undecided_since_.reset();
    keep_alive(socket_);
    peer_ = peer_of(socket_);
    connected_at_ = Clock::now();
    bytes_at_connect_ = bytes_;
    connections_("{}: sender {} connected", intake().stream(), peer_);
    set_state(InputState::connected, peer_);
    read();
  }

  void note_refusal(Socket& socket, const std::string& why) {
    const std::string story =
        fmt::format("turned away sender {}, because {}", peer_of(socket), why);
    refusals_("{}: {}", intake().stream(), story);
    if (const Count bytes = unread_bytes(socket); bytes > 0)
      intake().ring().pass_over(bytes, story);
  }

 private:
  void wind_down(Count more_bytes) {
    stop_at_bytes_ = bytes_ + more_bytes;
    for (Socket& waiting : stop_looking()) {
      interrupted_ ? released_.sockets.push_back(release(waiting)) : turn_away(waiting);
    }
    receiving() ? wake_reading() : set_state(InputState::ended);
  }

  void wake_reading() {
    ErrorCode ignored;
    socket_.cancel(ignored);
    pause_.cancel();
    if (std::exchange(is_paused_, false)) asio::post(loop_, [this] { read(); });
  }

  void read() {
    intake().await_room(nullptr);
    if (!dismissal_.empty()) return disconnect(std::exchange(dismissal_, ""));
    if (interrupted_) {
      released_.unwanted_bytes = intake().interrupt();
      released_.sockets.insert(released_.sockets.begin(), release(socket_));
      return set_state(InputState::ended);
    }
    if (stop_at_bytes_ && (bytes_ >= *stop_at_bytes_ || !has_unread(socket_))) {
      return disconnect("was disconnected");
    }
    if (!is_screened_) return screen();
    const std::span<std::byte> room = intake().room();
    if (room.empty()) {
      is_paused_ = true;
      return intake().await_room([this] { asio::post(loop_, [this] { resume_reading(); }); });
    }
    socket_.async_read_some(
        asio::buffer(room.data(), room.size()), [this](const ErrorCode& error, std::size_t bytes) {
          intake().filled(static_cast<Count>(bytes));
          bytes_ += static_cast<Count>(bytes);
          if (!error || error == asio::error::operation_aborted) return read();
          disconnect(error == asio::error::eof ? "left" : "was lost (" + error.message() + ")");
        });
  }

  // Looks at a connection's first bytes before any of them becomes a sample.
  void screen() {
    if (!has_unread(socket_))
      return socket_.async_wait(Socket::wait_read, [this](const ErrorCode& /*error*/) { read(); });
    const Opening opening = opening_of(socket_);
    if (opening.protocol) {
      note_refusal(socket_, fmt::format("it sent {}", *opening.protocol));
      return disconnect("was turned away");
    }
    if (opening.header) {
      refusals_("{}: sender {} begins with a header, which is taken for samples. It is {}",
                intake().stream(), peer_, *opening.header);
    }
    if (!undecided_since_) undecided_since_ = Clock::now();
    is_screened_ = !opening.is_undecided || Clock::now() - *undecided_since_ > opening_patience;
    if (is_screened_) return read();
    is_paused_ = true;
    pause_.expires_after(5ms);
    pause_.async_wait([this](const ErrorCode& error) {
      if (!error) resume_reading();
    });
  }

  void resume_reading() {
    if (std::exchange(is_paused_, false)) read();
  }

  void disconnect(const std::string& how) {
    dismissal_.clear();
    ErrorCode ignored;
    socket_.close(ignored);
    connections_("{}: sender {} {} after {} in {}", intake().stream(), peer_, how,
                 plural(intake().end(), "sample"), format_duration(Clock::now() - connected_at_));
    set_state(stopping() ? InputState::ended : InputState::unconnected);
    if (!stopping()) sender_left();
  }

  EventLoop& loop_;
  Socket socket_;
  Timer pause_;
  std::string peer_;
  Instant connected_at_;
  Count bytes_ = 0;
  Count bytes_at_connect_ = 0;
  bool is_paused_ = false;  // It awaits room in the ring, or more of the opening.
  bool is_screened_ = false;
  std::optional<Instant> undecided_since_;
  bool interrupted_ = false;
  std::string dismissal_;
  Senders released_;
  std::optional<Count> stop_at_bytes_;
  log::Throttle connections_{log::Level::info};
  log::Throttle refusals_{log::Level::warning};
};

// In `nc < first; nc < second` the second connects while the first's last bytes are still being
// read. So a newcomer waits until it is plain that the present sender is staying. A connection that
// has never sent anything, such as a port scan's, makes way for one that has.
class ListeningInput final : public TcpInput {
 public:
  ListeningInput(const std::string& stream, const InputConfig& config, Ring& ring,
                 std::shared_ptr<const Port> port, EventLoop& event_loop)
      : TcpInput(stream, config, ring, event_loop),
        listener_(event_loop, std::move(port), config.access),
        review_(event_loop) {}

  std::string kind() const override { return "listen"; }
  std::string location() const override { return listener_.address().text(); }

  void restrict_to(const Access& access) override {
    asio::post(loop(), [this, access] {
      const auto may_stay = listener_.restrict_to(access);
      std::erase_if(waiting_, [&](const Socket& other) { return !may_stay(ip_of(other)); });
      if (!may_stay(ip_of(socket()))) dismiss("is no longer allowed, and was disconnected");
    });
  }

 private:
  static constexpr std::size_t most_waiting = 64;
  static constexpr auto grace = 500ms;

  void look(std::vector<Descriptor> inherited) override {
    for (Descriptor& descriptor : inherited) {
      Socket socket = adopt(loop(), std::move(descriptor));
      // The samples that were left over are the first's, and must not begin another's segment.
      if (listener_.lets_in(socket)) {
        admit(std::move(socket));
      } else if (!receiving()) {
        intake().end();
      }
    }
    listener_.start([this](Socket socket) { admit(std::move(socket)); });
  }

  void admit(Socket socket) {
    if (!receiving()) return receive_from(std::move(socket));
    if (waiting_.size() == most_waiting) {
      const auto silent = std::ranges::find_if_not(waiting_, has_unread);
      if (silent == waiting_.end()) return refuse(socket);
      refuse(*silent);
      waiting_.erase(silent);
    }
    waiting_.push_back(std::move(socket));
    if (waiting_.size() == 1) review_later(bytes_received());
  }

  void review_later(Count bytes_then) {
    review_.expires_after(grace);
    review_.async_wait([this, bytes_then](const ErrorCode& error) {
      if (error || waiting_.empty()) return;
      if (has_unread(socket()) && bytes_received() - bytes_then < most_in_transit) {
        return review_later(bytes_then);
      }
      const auto has_samples = [](Socket& other) {
        return unread_bytes(other) > 0 && !opening_of(other).protocol;
      };
      if (const auto eager = std::ranges::find_if(waiting_, has_samples);
          eager != waiting_.end() && !intake().has_begun()) {
        std::iter_swap(eager, waiting_.begin());
        return dismiss("made way for another");
      }
      for (; !waiting_.empty(); waiting_.pop_front()) refuse(waiting_.front());
    });
  }

  void refuse(Socket& socket) {
    note_refusal(socket, peer() + " is sending and a raw input takes one at a time");
    turn_away(socket);
  }

  void sender_left() override {
    if (waiting_.empty()) return;
    Socket next = std::move(waiting_.front());
    waiting_.pop_front();
    review_later(bytes_received());
    receive_from(std::move(next));
  }

  std::deque<Socket> stop_looking() override {
    listener_.close();
    review_.cancel();
    return std::exchange(waiting_, {});
  }

  Listener listener_;
  std::deque<Socket> waiting_;
  Timer review_;
};

class ConnectingInput final : public TcpInput {
 public:
  ConnectingInput(const InputContext& context, const Address& address,
                  std::shared_ptr<Handshake> handshake)
      : TcpInput(context.stream, context.config, context.ring, context.threads.next()),
        kind_(context.config.kind),
        dialer_(loop(), context.stream, address),
        handshake_(std::move(handshake)) {
    set_state(InputState::connecting);
  }

  std::string kind() const override { return kind_; }
  std::string location() const override { return dialer_.address().text(); }

 private:
  void look(std::vector<Descriptor> inherited) override {
    const bool inherits_connection = !inherited.empty();
    if (handshake_) handshake_->start(intake(), inherits_connection);
    dialer_.start(
        [this, is_inherited = inherits_connection](Socket socket) mutable {
          std::exchange(is_inherited, false) || !handshake_ ? receive_from(std::move(socket))
                                                            : shake_hands(std::move(socket));
        },
        [this](const std::string& why) { set_state(InputState::connecting, why); },
        std::move(inherited));
  }

  void shake_hands(Socket socket) {
    handshake_->begin(std::move(socket), [this](Socket ready, const std::string& failure) {
      failure.empty() ? receive_from(std::move(ready)) : dialer_.give_up_on(failure);
    });
  }

  void sender_left() override { dialer_.redial(has_sent()); }

  std::deque<Socket> stop_looking() override {
    if (handshake_) handshake_->close();
    dialer_.close();
    return {};
  }

  const std::string kind_;
  Dialer dialer_;
  const std::shared_ptr<Handshake> handshake_;
};

}  // namespace

std::unique_ptr<Input> listen_for_samples(const InputContext& context,
                                          std::shared_ptr<const Port> port) {
  return std::make_unique<ListeningInput>(context.stream, context.config, context.ring,
                                          std::move(port), context.threads.next());
}

std::unique_ptr<Input> connect_for_samples(const InputContext& context, const Address& address,
                                           std::shared_ptr<Handshake> handshake) {
  return std::make_unique<ConnectingInput>(context, address, std::move(handshake));
}

}  // namespace spectrad
