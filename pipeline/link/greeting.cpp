#include "pipeline/link/greeting.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

namespace spectrad {
namespace {

// Never change this layout. The first release has no greeting, but its messages are laid out so.
// Its worker takes a greeting for an `Open` of another version, and refuses. Its daemon takes a
// refusal for a `Failed`, and shows the text.
struct FirstPacket {
  enum class Kind : std::uint64_t { greeting = 0, refusal = 6 };

  FirstPacket() = default;
  FirstPacket(Kind its_kind, std::string_view its_text)
      : is_refusal(its_kind == Kind::refusal ? 1 : 0), kind(its_kind) {
    its_text.copy(text.data(), text.size() - 1);
  }

  bool operator==(const FirstPacket&) const = default;

  std::uint8_t is_refusal = 0;
  std::array<char, 1000> text{};
  std::array<char, 151> unused{};
  Kind kind = Kind::greeting;
};

static_assert(sizeof(FirstPacket) == 1160);

FirstPacket own_greeting() {
  return {FirstPacket::Kind::greeting, build_mark()};
}

// The socket is still empty, so it has room. A peer that has gone is noticed by the next read.
void send_first(const Channel& channel, const FirstPacket& packet) {
  TEMP_FAILURE_RETRY(::send(channel.descriptor(), &packet, sizeof(packet), MSG_NOSIGNAL));
}

}  // namespace

std::string other_build_text(std::string_view worker_program) {
  return fmt::format(
      "{} is of another build than the daemon; install both from one build, and restart the daemon",
      worker_program);
}

void send_greeting(const Channel& channel) {
  send_first(channel, own_greeting());
}

void send_refusal(const Channel& channel, std::string_view reason) {
  send_first(channel, {FirstPacket::Kind::refusal, reason});
}

Greeted receive_greeting(const Channel& channel) {
  FirstPacket packet;
  ssize_t bytes = 0;
  // A peer that exits with unread messages is reported as a reset, ahead of its last words.
  do {
    bytes = ::recv(channel.descriptor(), &packet, sizeof(packet), 0);
  } while (bytes < 0 && (errno == EINTR || errno == ECONNRESET));
  if (bytes < 0 && errno == EAGAIN) return Greeted::not_yet;
  if (bytes <= 0) return Greeted::closed;
  return packet == own_greeting() ? Greeted::by_same_build : Greeted::by_other_build;
}

void require_same_build(const Command& serve, Duration timeout) {
  auto [channel, theirs] = Channel::make_pair();
  ChildProcess worker(serve, {{message::worker_descriptor, theirs.get()}});
  send_greeting(channel);
  // A worker ends by itself when no more messages can come.
  check_call(::shutdown(channel.descriptor(), SHUT_WR), "greet a worker");
  worker.ended_by(Clock::now() + timeout);
  if (receive_greeting(channel) == Greeted::by_other_build)
    throw Refusal(other_build_text(serve.arguments.front()));
}

}  // namespace spectrad
