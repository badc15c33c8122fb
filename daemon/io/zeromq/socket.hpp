// Owners of libzmq's sockets and messages. Only source files include this.
#pragma once

#include <zmq.h>

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "pipeline/base/basics.hpp"

namespace spectrad {

class ZmqMessage {
 public:
  ZmqMessage() { ::zmq_msg_init(&message_); }
  ZmqMessage(const ZmqMessage&) = delete;
  ZmqMessage& operator=(const ZmqMessage&) = delete;
  ~ZmqMessage() { ::zmq_msg_close(&message_); }

  std::span<const std::byte> bytes() {
    return {static_cast<const std::byte*>(::zmq_msg_data(&message_)), ::zmq_msg_size(&message_)};
  }
  bool has_more() const { return ::zmq_msg_more(&message_) != 0; }
  zmq_msg_t* get() { return &message_; }

 private:
  zmq_msg_t message_{};
};

// For one thread at a time. What fails throws Refusal.
class ZmqSocket {
 public:
  // A watched one can be asked for its events.
  ZmqSocket(int type, bool watched);

  template <class Value>
  void set(int option, const Value& value) {
    set_bytes(option, std::as_bytes(std::span(&value, 1)));
  }
  void set_bytes(int option, std::span<const std::byte> value);

  void connect(const std::string& endpoint);
  void bind(const std::string& endpoint);

  // None of these waits.
  bool receive(ZmqMessage& message);
  bool send(std::span<const std::byte> bytes, bool more);
  std::optional<int> next_event();

  zmq_pollitem_t awaiting(short events) const { return {socket_.get(), 0, events, 0}; }
  zmq_pollitem_t awaiting_events() const { return {events_.get(), 0, ZMQ_POLLIN, 0}; }

 private:
  using Handle = std::unique_ptr<void, int (*)(void*)>;

  std::shared_ptr<void> context_;
  Handle events_{nullptr, ::zmq_close};
  Handle socket_;
};

}  // namespace spectrad
