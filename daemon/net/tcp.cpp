#include "daemon/net/tcp.hpp"

#include <netinet/tcp.h>

namespace spectrad {

std::string peer_of(const Socket& socket) {
  ErrorCode error;
  const Tcp::endpoint peer = socket.remote_endpoint(error);
  return error ? "(already gone)" : Address{peer.address().to_string(), peer.port()}.text();
}

void keep_alive(Socket& socket) {
  const auto set = [&socket](int level, int option, int value) {
    ::setsockopt(socket.native_handle(), level, option, &value, sizeof(value));
  };
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 4);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 2);
  set(IPPROTO_TCP, TCP_KEEPCNT, 3);
}

void turn_away(Socket& socket) {
  ErrorCode ignored;
  socket.set_option(Socket::linger(true, 0), ignored);
  socket.close(ignored);
}

Listener::Listener(EventLoop& loop, const Address& address)
    : acceptor_(loop), pause_(loop), address_(address) {
  try {
    const auto found =
        Resolver(loop).resolve(address.host, std::to_string(address.port), Resolver::passive);
    // "localhost" also names ::1, and most senders try only IPv4.
    Tcp::endpoint endpoint = *found.begin();
    for (const auto& entry : found) {
      if (!endpoint.address().is_v4() && entry.endpoint().address().is_v4()) endpoint = entry;
    }
    acceptor_.open(endpoint.protocol());
    acceptor_.set_option(Socket::reuse_address(true));
    acceptor_.bind(endpoint);
    acceptor_.listen();
    address_.port = acceptor_.local_endpoint().port();
  } catch (const boost::system::system_error& error) {
    throw Refusal(fmt::format("cannot listen on {}: {}", address.text(), error.code().message()));
  }
}

void Listener::start(std::function<void(Socket)> on_connection) {
  on_connection_ = std::move(on_connection);
  asio::post(acceptor_.get_executor(), [this] { accept(); });
}

void Listener::close() {
  ErrorCode ignored;
  acceptor_.close(ignored);
}

void Listener::accept() {
  if (!acceptor_.is_open()) return;
  acceptor_.async_accept([this](const ErrorCode& error, Socket socket) {
    if (!acceptor_.is_open()) return;
    if (!error) {
      on_connection_(std::move(socket));
      return accept();
    }
    // Out of descriptors, most likely. The connection is still queued, so retrying at once would
    // spin.
    failures_("cannot accept a connection on {}: {}", address_.text(), error.message());
    pause_.expires_after(std::chrono::milliseconds(200));
    pause_.async_wait([this](const ErrorCode& /*error*/) { accept(); });
  });
}

}  // namespace spectrad
