// A connection to rtl_tcp begins with its greeting, and with the commands that tune it. Bare
// samples follow, which the TCP input reads.
#include <boost/asio/read.hpp>
#include <cmath>

#include "daemon/io/rtl_tcp/rtl_tcp_settings.hpp"
#include "daemon/io/tcp/handshake.hpp"
#include "daemon/io/tcp/tcp_input.hpp"

namespace spectrad {
namespace {

constexpr auto greeting_timeout = std::chrono::seconds(3);

enum class RtlCommand : char { frequency = 1, sample_rate, manual_gain, gain_in_tenths, ppm };

std::string commands_for(const RtlTcpSource& source) {
  std::string commands;
  const auto add = [&commands](RtlCommand command, std::optional<double> value) {
    if (!value) return;
    commands += static_cast<char>(command);
    const auto word = static_cast<std::uint32_t>(std::llround(*value));
    for (const unsigned shift : {24U, 16U, 8U, 0U}) commands += static_cast<char>(word >> shift);
  };
  add(RtlCommand::ppm, source.ppm);
  add(RtlCommand::sample_rate, source.sample_rate);
  add(RtlCommand::frequency, source.frequency);
  if (source.automatic_gain || source.gain) add(RtlCommand::manual_gain, source.gain ? 1 : 0);
  if (source.gain) add(RtlCommand::gain_in_tenths, 10 * *source.gain);
  return commands;
}

// How many samples at the start of a connection may be from before the server obeyed its commands.
// The server streams from the moment that it accepts, in buffers of 256 KiB. Each command takes it
// some tens of milliseconds, and the buffer that is being filled meanwhile is stale as a whole.
Count stale_samples(const RtlTcpSource& source) {
  constexpr double usual_rate = 2.048e6;  // The server's own default.
  constexpr Count buffer_samples = 131072;
  const double rate = source.sample_rate.value_or(usual_rate);
  if (source.settle) return std::llround(source.settle->count() * rate);
  return commands_for(source).empty() ? 0 : std::llround(0.25 * rate) + buffer_samples;
}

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
    if (error) return "it sends no greeting; it is not rtl_tcp, or is serving another client";
    if (std::string_view(greeting_.data(), 4) != "RTL0")
      return "its greeting is not rtl_tcp's; bare samples take connect";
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
  std::array<char, 12> greeting_{};
  bool is_retuned_ = false;
  bool closed_ = false;
};

}  // namespace

std::unique_ptr<Input> RtlTcpSource::open(const InputContext& context) const {
  return connect_for_samples(
      context, address, std::make_shared<RtlTcpHandshake>(*this, context.config.feeds_detector));
}

}  // namespace spectrad
