// Asio's TCP as this program uses it, and a listener. Only source files include this.
#pragma once

#include <functional>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "config/address.hpp"
#include "daemon/log/log.hpp"
#include "daemon/net/io_threads.hpp"

namespace spectrad {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;
using Socket = asio::basic_stream_socket<Tcp, EventLoop::executor_type>;
using Resolver = asio::ip::basic_resolver<Tcp, EventLoop::executor_type>;
using Timer = asio::basic_waitable_timer<std::chrono::steady_clock,
                                         asio::wait_traits<std::chrono::steady_clock>,
                                         EventLoop::executor_type>;

// A sender that has closed its socket can still have this much on its way through two kernels.
constexpr Count most_in_transit = 64 * MiB;

std::string peer_of(const Socket& socket);

// Has the kernel probe a silent peer, so that one that vanished is noticed in about ten seconds.
void keep_alive(Socket& socket);

// Closes with a reset, which the peer cannot mistake for having been served.
void turn_away(Socket& socket);

class Listener {
 public:
  // Binds at once. Throws Refusal if it cannot.
  Listener(EventLoop& loop, const Address& address);

  void start(std::function<void(Socket)> on_connection);
  void close();

  const Address& address() const { return address_; }  // With the port that it was given.

 private:
  void accept();

  asio::basic_socket_acceptor<Tcp, EventLoop::executor_type> acceptor_;
  Timer pause_;
  Address address_;
  std::function<void(Socket)> on_connection_;
  log::Throttle failures_{log::Level::warning};
};

}  // namespace spectrad
