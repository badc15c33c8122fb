#include "daemon/io/tcp/framed_connection.hpp"

#include <array>

#include "daemon/net/hello.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

// After so many steps, the loop's other connections have a turn.
constexpr int steps_per_turn = 16;

constexpr auto header_timeout = std::chrono::seconds(10);

// Of the whole process. Past this, one that is refused may not hear why.
constexpr int most_lingering = 64;
std::atomic<int> lingering = 0;

}  // namespace

FramedConnection::FramedConnection(
    Socket socket, Assembly& assembly, const SampleLayout& layout,
    std::function<void(const FramedConnection*, const Farewell&)> on_close)
    : socket_(std::move(socket)),
      lingering_(socket_.get_executor()),
      header_deadline_(socket_.get_executor()),
      ip_(ip_of(socket_)),
      peer_(peer_of(socket_)),
      assembly_(assembly),
      layout_(layout),
      on_close_(std::move(on_close)),
      session_(assembly, layout) {
  keep_alive(socket_);
  ErrorCode ignored;
  socket_.set_option(Tcp::no_delay(true), ignored);
  socket_.non_blocking(true, ignored);
}

void FramedConnection::poke() {
  asio::post(socket_.get_executor(), [this, self = shared_from_this()] {
    if (closed_) return;
    acknowledge();
    if (std::exchange(held_, false)) pump();
  });
}

void FramedConnection::dismiss(std::string how) {
  dismissed_ = true;
  asio::post(socket_.get_executor(), [this, self = shared_from_this(), how = std::move(how)] {
    if (closed_) return;
    acknowledge();
    say_farewell(how, false);
    ErrorCode ignored;
    socket_.close(ignored);
  });
}

void FramedConnection::pump() try {
  if (closed_) return;
  const FramedSession::Read reader = [this](std::span<std::byte> room) { return read(room); };
  auto outcome = FramedSession::Outcome::moved;
  for (int step = 0; step < steps_per_turn && outcome == FramedSession::Outcome::moved; ++step) {
    outcome = session_.step(reader);
  }
  has_spoken_ = session_.headers() > 0;
  switch (outcome) {
    case FramedSession::Outcome::moved:
      return asio::post(socket_.get_executor(), [self = shared_from_this()] { self->pump(); });
    case FramedSession::Outcome::starved: return await_bytes();
    case FramedSession::Outcome::held: held_ = true; return;
    case FramedSession::Outcome::ended:
      acknowledge();
      say_farewell(read_error_ != asio::error::eof ? "was lost (" + read_error_.message() + ")"
                   : session_.in_message()         ? "left in the middle of a message"
                                                   : "left",
                   false);
      ErrorCode ignored;
      socket_.close(ignored);
  }
} catch (const Refusal& refusal) {
  refuse(refusal.what());
}

void FramedConnection::await_bytes() {
  socket_.async_wait(Socket::wait_read,
                     [self = shared_from_this()](const ErrorCode& /*error*/) { self->pump(); });
  if (!session_.in_header() ||
      std::exchange(timed_header_, session_.headers()) == session_.headers())
    return;
  header_deadline_.expires_after(header_timeout);
  header_deadline_.async_wait([this, self = shared_from_this()](const ErrorCode& error) {
    if (error || closed_ || timed_header_ != session_.headers()) return;
    refuse("a line did not end within " + format_duration(header_timeout));
  });
}

std::optional<Count> FramedConnection::read(std::span<std::byte> room) {
  const std::size_t bytes = socket_.read_some(asio::buffer(room.data(), room.size()), read_error_);
  if (read_error_ && read_error_ != asio::error::would_block) return std::nullopt;
  return bytes;
}

// A sender that does not read is owed only the latest.
void FramedConnection::acknowledge() {
  const framing::Ack ack = assembly_.ack();
  if (unsent_.empty() && ack != told_) {
    unsent_ =
        framing::line(ack, told_ ? std::nullopt : std::optional(layout_), assembly_.frame_shapes());
    told_ = ack;
    flush();
  }
  delivered_as_told_ = ack.delivered;
}

// A failure to write is left for reading to find, after the samples that came before it.
void FramedConnection::flush() {
  ErrorCode error;
  unsent_.erase(0, socket_.write_some(asio::buffer(unsent_), error));
  if (unsent_.empty() || (error && error != asio::error::would_block)) return;
  if (std::exchange(awaits_room_to_write_, true)) return;
  socket_.async_wait(Socket::wait_write,
                     [this, self = shared_from_this()](const ErrorCode& /*error*/) {
                       awaits_room_to_write_ = false;
                       if (closed_) return;
                       flush();
                       acknowledge();
                     });
}

void FramedConnection::refuse(const std::string& reason) {
  ErrorCode ignored;
  const Count unread = session_.unread_bytes() + static_cast<Count>(socket_.available(ignored));
  const std::string story = fmt::format("disconnected sender {} ({})", peer_, reason);
  session_.samples() > 0 ? assembly_.ring().discard(unread, story)
                         : assembly_.ring().pass_over(unread, story);
  acknowledge();
  say_farewell("was disconnected (" + reason + ")", true);
  unsent_ += error_line(reason);
  flush();
  socket_.shutdown(Socket::shutdown_send, ignored);
  lingering_.expires_after(std::chrono::seconds(++lingering > most_lingering ? 0 : 1));
  lingering_.async_wait([self = shared_from_this()](const ErrorCode& /*error*/) {
    --lingering;
    ErrorCode unused;
    self->socket_.close(unused);
  });
  linger();
}

// Closing with bytes unread would reset the connection, and might take the reason with it.
void FramedConnection::linger() {
  socket_.async_wait(Socket::wait_read, [this, self = shared_from_this()](const ErrorCode& error) {
    std::array<std::byte, 16 * KiB> waste;
    if (!error && read(waste)) return linger();
    lingering_.cancel();
  });
}

void FramedConnection::say_farewell(const std::string& how, bool is_warning) {
  closed_ = true;
  header_deadline_.cancel();
  session_.leave();
  Farewell farewell{fmt::format("{} after {} in {}", how, plural(session_.samples(), "sample"),
                                format_duration(Clock::now() - connected_at_)),
                    is_warning, session_.samples()};
  if (const Count repeated = std::min(session_.repeated_samples(), session_.samples());
      repeated > 0) {
    farewell.story += fmt::format("; {} were repeats or came too late, and went unused", repeated);
    farewell.is_warning = true;
  }
  if (!session_.first_unknown_type().empty()) {
    farewell.story += "; skipped its messages of type " + in_quotes(session_.first_unknown_type());
    farewell.is_warning = true;
  }
  on_close_(this, farewell);
}

}  // namespace spectrad
