#include "daemon/net/client.hpp"

#include <boost/asio/connect.hpp>

#include "daemon/net/tcp.hpp"

namespace spectrad {

Client::Client(const Address& address) : name_(address.text()) {
  EventLoop loop;
  Socket socket(loop);
  try {
    asio::connect(socket, Resolver(loop).resolve(address.host, std::to_string(address.port),
                                                 Resolver::flags()));
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error(
        fmt::format("cannot connect to {}: {}", name_, error.code().message()));
  }
  keep_alive(socket);
  socket_ = Descriptor(socket.release());
}

void Client::send(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const Count sent =
        TEMP_FAILURE_RETRY(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent < 0) throw_errno("send to " + name_);
    bytes = bytes.subspan(sent);
  }
}

Count Client::receive(std::span<std::byte> room) const {
  const Count received = TEMP_FAILURE_RETRY(::recv(socket_.get(), room.data(), room.size(), 0));
  if (received < 0) throw_errno("receive from " + name_);
  return received;
}

void Client::finish() const {
  ::shutdown(socket_.get(), SHUT_WR);
  for (std::array<std::byte, 4096> ignored{}; receive(ignored) > 0;) {
  }
}

}  // namespace spectrad
