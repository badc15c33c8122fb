#include "daemon/io/zeromq/socket.hpp"

#include <fmt/core.h>

#include <atomic>
#include <cstring>
#include <mutex>

namespace spectrad {
namespace {

void check_zmq(bool succeeded, std::string_view attempt) {
  if (!succeeded)
    throw Refusal(fmt::format("cannot {}: {}", attempt, ::zmq_strerror(::zmq_errno())));
}

// It has threads, so it is there only while a socket is.
std::shared_ptr<void> shared_context() {
  static std::mutex mutex;
  static std::weak_ptr<void> known;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<void> context = known.lock();
  if (context) return context;
  context = {::zmq_ctx_new(), ::zmq_ctx_term};
  ::zmq_ctx_set(context.get(), ZMQ_MAX_SOCKETS, ::zmq_ctx_get(context.get(), ZMQ_SOCKET_LIMIT));
  known = context;
  return context;
}

// An event that nobody is left to take would block libzmq's one I/O thread for ever.
int close_unwatched(void* socket) {
  ::zmq_socket_monitor(socket, nullptr, 0);
  return ::zmq_close(socket);
}

}  // namespace

ZmqSocket::ZmqSocket(int type, bool watched)
    : context_(shared_context()), socket_(::zmq_socket(context_.get(), type), close_unwatched) {
  check_zmq(socket_ != nullptr, "make a ZeroMQ socket");
  set(ZMQ_LINGER, 0);
  set(ZMQ_TCP_KEEPALIVE, 1);
  set(ZMQ_TCP_KEEPALIVE_IDLE, 4);
  set(ZMQ_TCP_KEEPALIVE_INTVL, 2);
  set(ZMQ_TCP_KEEPALIVE_CNT, 3);
  if (!watched) return;
  static std::atomic<Count> count = 0;
  const std::string name = fmt::format("inproc://events-{}", ++count);
  events_.reset(::zmq_socket(context_.get(), ZMQ_PAIR));
  check_zmq(events_ &&
                ::zmq_socket_monitor(socket_.get(), name.c_str(),
                                     ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED |
                                         ZMQ_EVENT_CLOSED | ZMQ_EVENT_ACCEPTED) == 0 &&
                ::zmq_connect(events_.get(), name.c_str()) == 0,
            "watch a ZeroMQ socket");
}

void ZmqSocket::set_bytes(int option, std::span<const std::byte> value) {
  check_zmq(::zmq_setsockopt(socket_.get(), option, value.data(), value.size()) == 0,
            "set up a ZeroMQ socket");
}

void ZmqSocket::connect(const std::string& endpoint) {
  check_zmq(::zmq_connect(socket_.get(), endpoint.c_str()) == 0, "connect to " + endpoint);
}

void ZmqSocket::bind(const std::string& endpoint) {
  check_zmq(::zmq_bind(socket_.get(), endpoint.c_str()) == 0, "listen on " + endpoint);
}

bool ZmqSocket::receive(ZmqMessage& message) {
  return ::zmq_msg_recv(message.get(), socket_.get(), ZMQ_DONTWAIT) >= 0;
}

bool ZmqSocket::send(std::span<const std::byte> bytes, bool more) {
  return ::zmq_send(socket_.get(), bytes.data(), bytes.size(),
                    ZMQ_DONTWAIT | (more ? ZMQ_SNDMORE : 0)) >= 0;
}

// An event is two parts, of which the first begins with its number.
std::optional<int> ZmqSocket::next_event() {
  std::uint16_t event = 0;
  if (::zmq_recv(events_.get(), &event, sizeof(event), ZMQ_DONTWAIT) < 0) return std::nullopt;
  ::zmq_recv(events_.get(), nullptr, 0, 0);
  return event;
}

}  // namespace spectrad
