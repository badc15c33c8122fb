#include "daemon/io/rtl_tcp/rtl_tcp_radio.hpp"

#include <boost/asio/connect.hpp>
#include <boost/asio/write.hpp>
#include <thread>

#include "daemon/io/radio_input.hpp"
#include "daemon/io/rtl_tcp/protocol.hpp"
#include "daemon/net/tcp.hpp"

namespace spectrad {
namespace {

class RtlTcpRadio final : public Radio {
 public:
  RtlTcpRadio(RtlTcpSource source, const RadioSettings& settings, std::stop_token stop)
      : source_(std::move(source)), stop_(std::move(stop)) {
    ErrorCode error;
    const auto places = Resolver(loop_).resolve(
        source_.address.host, std::to_string(source_.address.port), Resolver::flags(), error);
    if (!error)
      asio::async_connect(
          socket_, places,
          [&error](const ErrorCode& outcome, const auto& /*place*/) { error = outcome; });
    if (!error) run_for(greeting_timeout, [this](ErrorCode ignored) { socket_.close(ignored); });
    if (error)
      throw RadioError(error == asio::error::operation_aborted ? "it does not answer"
                                                               : error.message());
    socket_.set_option(Tcp::no_delay(true), error);
    RtlGreeting greeting{};
    const bool has_greeted =
        pass_over(std::ssize(greeting), std::as_writable_bytes(std::span(greeting)));
    if (const std::string why = why_no_greeting(has_greeted ? &greeting : nullptr); !why.empty())
      throw RadioError(why);
    obey(source_, settings);
  }

  Block read() override {
    const std::span<std::byte> room(bytes_);
    const Count count = receive(room.first(room.size() - 1));
    if (count % 2 == 1 && !pass_over(1, room.subspan(count)))
      throw RadioError("it has stopped within a sample");
    return {room.first(round_up(count, 2))};
  }

  // The server says nothing of its buffers, so a fixed number of samples is passed over. Samples
  // that have piled up in it come faster than their rate, so this also lasts as long as that number
  // would take to receive.
  Count set(const RadioSettings& settings) override {
    obey({}, settings);
    const Count fixed = stale_samples(source_);
    const Instant settled =
        Clock::now() + to_duration(Seconds(static_cast<double>(fixed) / rate_of(source_)));
    Count stale = pass_over_arrived(fixed);
    while (Clock::now() < settled && !stop_.stop_requested()) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      stale += pass_over_arrived(0);
    }
    return stale;
  }

 private:
  // Passes over the samples that have arrived, and so many more. Returns how many in all.
  Count pass_over_arrived(Count more) {
    ErrorCode ignored;
    const Count samples = static_cast<Count>(socket_.available(ignored)) / 2 + more;
    if (!pass_over(2 * samples, bytes_)) throw RadioError("it has stopped sending");
    return samples;
  }

  void obey(RtlTcpSource wanted, const RadioSettings& settings) {
    std::tie(wanted.frequency, wanted.gain, wanted.automatic_gain) =
        std::tie(settings.frequency, settings.gain, settings.has_automatic_gain);
    if (ErrorCode error;
        asio::write(socket_, asio::buffer(commands_for(wanted)), error) == 0 && error)
      throw RadioError(error.message());
  }

  // Runs what has been begun until it is done, or has it ended by `give_up`.
  template <class GiveUp>
  void run_for(Duration patience, GiveUp give_up) {
    constexpr auto moment = std::chrono::milliseconds(50);
    loop_.restart();
    for (const Instant start = Clock::now(); !loop_.stopped(); loop_.run_for(moment)) {
      if (stop_.stop_requested() || Clock::now() - start > patience) give_up(ErrorCode());
    }
  }

  Count receive(std::span<std::byte> room) {
    ErrorCode error;
    std::size_t count = 0;
    socket_.async_read_some(asio::buffer(room.data(), room.size()),
                            [&](const ErrorCode& outcome, std::size_t bytes) {
                              std::tie(error, count) = std::tie(outcome, bytes);
                            });
    run_for(std::chrono::milliseconds(100), [this](ErrorCode ignored) { socket_.cancel(ignored); });
    if (stop_.stop_requested()) throw RadioError("it is stopping");
    if (error && error != asio::error::operation_aborted)
      throw RadioError(error == asio::error::eof ? "it has closed the connection"
                                                 : error.message());
    return static_cast<Count>(count);
  }

  // Reads so many bytes into `room`, round and round. False if the server falls silent.
  bool pass_over(Count bytes, std::span<std::byte> room) {
    Instant heard = Clock::now();
    for (Count done = 0; done < bytes;) {
      const Count offset = done % std::ssize(room);
      const Count count =
          receive(room.subspan(offset, std::min(bytes - done, std::ssize(room) - offset)));
      if (count > 0) heard = Clock::now();
      if (Clock::now() - heard > greeting_timeout) return false;
      done += count;
    }
    return true;
  }

  const RtlTcpSource source_;
  const std::stop_token stop_;
  EventLoop loop_;
  Socket socket_{loop_};
  std::vector<std::byte> bytes_ = std::vector<std::byte>(256 * KiB);
};

}  // namespace

std::unique_ptr<Input> sweep_rtl_tcp(const InputContext& context, const RtlTcpSource& source) {
  return read_radio(context, {source.address.text(),
                              {std::nullopt, source.gain, source.automatic_gain},
                              source.sweep,
                              [source](const RadioSettings& settings, std::stop_token stop) {
                                return std::make_unique<RtlTcpRadio>(source, settings,
                                                                     std::move(stop));
                              }});
}

}  // namespace spectrad
