#include "daemon/net/client.hpp"

#include <netinet/tcp.h>
#include <poll.h>

#include <boost/asio/connect.hpp>
#include <cstring>

#include "daemon/net/hello.hpp"
#include "daemon/net/tcp.hpp"

namespace spectrad {

Client::Client(const Address& address, const std::string& token) : name_(address.text()) {
  EventLoop loop;
  Socket socket(loop);
  try {
    asio::connect(socket, Resolver(loop).resolve(address.host, std::to_string(address.port),
                                                 Resolver::flags()));
  } catch (const boost::system::system_error& error) {
    throw ConnectionError(fmt::format("cannot connect to {}: {}", name_, error.code().message()));
  }
  keep_alive(socket);
  ErrorCode ignored;
  socket.set_option(Tcp::no_delay(true), ignored);
  socket_ = release(socket);
  if (token.empty()) return;
  const std::string hello = hello_line(token);
  send(std::as_bytes(std::span(hello)));
}

void Client::give_up_after(std::chrono::milliseconds silence) const {
  const auto value = static_cast<unsigned>(silence.count());
  check_call(::setsockopt(socket_.get(), IPPROTO_TCP, TCP_USER_TIMEOUT, &value, sizeof(value)),
             "set a time-out");
}

void Client::send(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const Count sent =
        TEMP_FAILURE_RETRY(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent < 0) fail("send to");
    bytes = bytes.subspan(sent);
  }
}

Count Client::receive(std::span<std::byte> room) const {
  const Count received = TEMP_FAILURE_RETRY(::recv(socket_.get(), room.data(), room.size(), 0));
  if (received < 0) fail("receive from");
  return received;
}

bool Client::hears_within(std::chrono::milliseconds patience) const {
  pollfd readable{socket_.get(), POLLIN};
  return ::poll(&readable, 1, static_cast<int>(patience.count())) > 0;
}

void Client::stop_sending() const {
  ::shutdown(socket_.get(), SHUT_WR);
}

void Client::finish() const {
  stop_sending();
  if (std::array<std::byte, 1> answer{}; receive(answer) > 0) {
    throw std::runtime_error(name_ +
                             " answers, so it is not an input, or one that needs --protocol "
                             "framed; nothing was taken as samples");
  }
}

void Client::fail(const std::string& attempt) const {
  if (errno != ECONNRESET && errno != EPIPE) {
    throw ConnectionError(fmt::format("cannot {} {}: {}", attempt, name_, std::strerror(errno)));
  }
  throw ConnectionError(name_ +
                        " has closed the connection: it has stopped, is busy with another sender, "
                        "or is the wrong port or protocol; its log says which");
}

}  // namespace spectrad
