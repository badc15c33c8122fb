// A connection to rtl_tcp begins with its greeting, and with the commands that tune it. Bare
// samples follow, which the TCP input reads.
#include <boost/asio/read.hpp>

#include "daemon/io/rtl_tcp/protocol.hpp"
#include "daemon/io/rtl_tcp/rtl_tcp_radio.hpp"
#include "daemon/io/tcp/handshake.hpp"
#include "daemon/io/tcp/tcp_input.hpp"

namespace spectrad {
namespace {

class RtlTcpHandshake final : public Handshake {
 public:
  RtlTcpHandshake(const RtlTcpSource& source, bool feeds_detector)
      : commands_(commands_for(source)),
        stale_samples_(stale_samples(source)),
        always_settles_(source.settle || feeds_detector) {}

  // A predecessor with the same tuning would have left its connection.
  void start(Intake& intake, bool inherits_connection) override {
    intake_ = &intake;
    is_retuned_ = !inherits_connection && intake.ring().next_sample() > 0;
  }

  void begin(Socket socket, Outcome outcome) override {
    if (!deadline_) deadline_.emplace(socket.get_executor());
    socket_ = std::move(socket);
    deadline_->expires_after(greeting_timeout);
    deadline_->async_wait([this](const ErrorCode& error) {
      if (ErrorCode ignored; !error) socket_->cancel(ignored);
    });
    asio::async_read(
        *socket_, asio::buffer(greeting_),
        [this, outcome = std::move(outcome)](const ErrorCode& error, std::size_t /*bytes*/) {
          if (closed_) return;
          deadline_->cancel();
          const std::string failure = tune_server(error);
          if (failure.empty()) discard_stale_samples();
          outcome(std::move(*socket_), failure);
        });
  }

  void close() override {
    closed_ = true;
    if (!socket_) return;
    deadline_->cancel();
    ErrorCode ignored;
    socket_->close(ignored);
  }

 private:
  // `error` is that of reading the greeting. Returns what went wrong, or nothing.
  std::string tune_server(const ErrorCode& error) {
    if (std::string why = why_no_greeting(error ? nullptr : &greeting_); !why.empty()) return why;
    // This cannot block, since a new connection has room for a few bytes.
    ErrorCode unsent;
    socket_->send(asio::buffer(commands_), 0, unsent);
    return unsent ? unsent.message() : "";
  }

  void discard_stale_samples() {
    if (std::exchange(is_retuned_, false) || always_settles_)
      intake_->discard_next(stale_samples_,
                            "discarding the first samples, which may be of the old tuning");
  }

  const std::string commands_;
  const Count stale_samples_;
  const bool always_settles_;
  Intake* intake_ = nullptr;
  std::optional<Socket> socket_;  // These two are there from the first connection on.
  std::optional<Timer> deadline_;
  RtlGreeting greeting_{};
  bool is_retuned_ = false;
  bool closed_ = false;
};

}  // namespace

std::unique_ptr<Input> RtlTcpSource::open(const InputContext& context) const {
  if (sweep) return sweep_rtl_tcp(context, *this);
  return connect_for_samples(
      context, address, std::make_shared<RtlTcpHandshake>(*this, context.config.feeds_detector));
}

}  // namespace spectrad
