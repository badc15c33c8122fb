// Asio's TCP as this program uses it. Only source files include this.
#pragma once

#include <functional>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "config/access.hpp"
#include "config/address.hpp"
#include "daemon/log/log.hpp"
#include "daemon/net/io_threads.hpp"
#include "pipeline/link/descriptor.hpp"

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
IpAddress ip_of(const Socket& socket);  // The peer's. All zeros if it has gone.

// Has the kernel probe a silent peer, so that one that vanished is noticed in about ten seconds.
void keep_alive(Socket& socket);

// Closes with a reset, which the peer cannot mistake for having been served.
void turn_away(Socket& socket);

// Between Asio and the plain descriptors that pass from one owner to the next.
Tcp::endpoint local_endpoint(const Descriptor& socket);
Socket adopt(EventLoop& loop, Descriptor socket);
Descriptor release(Socket& socket);

}  // namespace spectrad
