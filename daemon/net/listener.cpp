#include "daemon/net/listener.hpp"

#include <fcntl.h>

#include "daemon/net/hello.hpp"

namespace spectrad {
namespace {

constexpr std::size_t most_strangers = 256;
constexpr std::size_t longest_hello = 4 * KiB;

// Less than a client's patience with a silent daemon, so that one without a token hears why.
constexpr auto hello_timeout = std::chrono::seconds(2);

}  // namespace

Listener::Listener(EventLoop& loop, std::shared_ptr<const Port> port, Access access)
    : loop_(loop),
      port_(std::move(port)),
      access_(std::move(access)),
      acceptor_(loop, local_endpoint(port_->socket).protocol(),
                check_call(::fcntl(port_->socket.get(), F_DUPFD_CLOEXEC, 0), "share a socket")),
      pause_(loop) {}

void Listener::start(std::function<void(Socket)> on_connection) {
  on_connection_ = std::move(on_connection);
  accept();
}

void Listener::close() {
  ErrorCode ignored;
  acceptor_.close(ignored);
  pause_.cancel();
  for (const StrangerPointer& stranger : std::exchange(strangers_, {})) {
    stranger->socket.close(ignored);
    stranger->deadline.cancel();
  }
}

std::function<bool(const IpAddress&)> Listener::restrict_to(Access access) {
  const bool token_holds = access.token.empty() || access.token == access_.token;
  access_ = std::move(access);
  return [this, token_holds](const IpAddress& peer) { return token_holds && access_.allows(peer); };
}

void Listener::accept() {
  if (!acceptor_.is_open()) return;
  acceptor_.async_accept([this](const ErrorCode& error, Socket socket) {
    if (!acceptor_.is_open()) return turn_away(socket);
    if (!error) {
      if (lets_in(socket))
        access_.token.empty() ? on_connection_(std::move(socket)) : await_hello(std::move(socket));
      return accept();
    }
    // Out of descriptors, most likely. The connection is still queued, so retrying at once would
    // spin.
    warnings_("cannot accept a connection on {}: {}", address().text(), error.message());
    pause_.expires_after(std::chrono::milliseconds(200));
    pause_.async_wait([this](const ErrorCode& /*error*/) { accept(); });
  });
}

bool Listener::lets_in(Socket& socket) {
  if (access_.allows(ip_of(socket))) return true;
  warnings_("{}: turned away {}, which is not in \"allow\"", address().text(), peer_of(socket));
  turn_away(socket);
  return false;
}

void Listener::await_hello(Socket socket) {
  // The oldest makes way, so that idle connections cannot keep out one that has the token.
  if (strangers_.size() == most_strangers)
    refuse(StrangerPointer(strangers_.front()), "too many connections have yet to give a token");
  const auto stranger =
      std::make_shared<Stranger>(Stranger{std::move(socket), Timer(loop_, hello_timeout)});
  strangers_.push_back(stranger);
  stranger->deadline.async_wait([this, stranger](const ErrorCode& /*error*/) {
    refuse(stranger, "this port needs a token, and none came");
  });
  hear(stranger);
}

// It reads no further than the line's end: what follows is for whoever gets the connection.
void Listener::hear(const StrangerPointer& stranger) {
  if (!stranger->socket.is_open()) return;
  std::array<char, longest_hello> piece;
  std::string& line = stranger->line;
  const int socket = stranger->socket.native_handle();
  const Count seen =
      ::recv(socket, piece.data(), piece.size() - line.size(), MSG_PEEK | MSG_DONTWAIT);
  if (seen > 0) {
    const char* end =
        std::min(std::find(piece.data(), piece.data() + seen, '\n') + 1, piece.data() + seen);
    line.append(piece.data(),
                std::max<Count>(0, ::recv(socket, piece.data(), end - piece.data(), 0)));
  }
  if (!line.ends_with('\n') && line.size() < longest_hello &&
      (seen > 0 || (seen < 0 && errno == EAGAIN))) {
    return stranger->socket.async_wait(
        Socket::wait_read, [this, stranger](const ErrorCode& /*error*/) { hear(stranger); });
  }
  const std::optional<std::string> token = token_in(line);
  if (!token) return refuse(stranger, "this port needs a token, in a first line of type hello");
  if (!access_.is_token(*token)) return refuse(stranger, "the token is wrong");
  strangers_.remove(stranger);
  stranger->deadline.cancel();
  if (lets_in(stranger->socket)) on_connection_(std::move(stranger->socket));
}

void Listener::refuse(const StrangerPointer& stranger, const std::string& reason) {
  if (strangers_.remove(stranger) == 0) return;
  warnings_("{}: turned away {}: {}", address().text(), peer_of(stranger->socket), reason);
  const std::string line = error_line(reason);
  ::send(stranger->socket.native_handle(), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  ErrorCode ignored;
  stranger->socket.close(ignored);
  stranger->deadline.cancel();
}

}  // namespace spectrad
