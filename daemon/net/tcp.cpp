#include "daemon/net/tcp.hpp"

#include <netinet/tcp.h>

namespace spectrad {

std::string peer_of(const Socket& socket) {
  ErrorCode error;
  const Tcp::endpoint peer = socket.remote_endpoint(error);
  return error ? "(already gone)" : Address{peer.address().to_string(), peer.port()}.text();
}

IpAddress ip_of(const Socket& socket) {
  ErrorCode error;
  const asio::ip::address peer = socket.remote_endpoint(error).address();
  if (error) return {};
  return (peer.is_v4() ? make_address_v6(asio::ip::v4_mapped, peer.to_v4()) : peer.to_v6())
      .to_bytes();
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

Tcp::endpoint local_endpoint(const Descriptor& socket) {
  Tcp::endpoint endpoint;
  auto size = static_cast<socklen_t>(endpoint.capacity());
  check_call(::getsockname(socket.get(), endpoint.data(), &size), "ask a socket for its address");
  return endpoint;
}

Socket adopt(EventLoop& loop, Descriptor socket) {
  const Tcp protocol = local_endpoint(socket).protocol();
  return {loop, protocol, socket.release()};
}

Descriptor release(Socket& socket) {
  return Descriptor(socket.release());
}

}  // namespace spectrad
