// Accepts connections, and lets in those that its access allows. Only source files include this.
// It lives on its loop, and begins nothing there once it is closed.
#pragma once

#include <list>

#include "config/access.hpp"
#include "daemon/net/ports.hpp"
#include "daemon/net/tcp.hpp"

namespace spectrad {

class Listener {
 public:
  // With a token, a peer's first line has to be the hello that carries it.
  Listener(EventLoop& loop, std::shared_ptr<const Port> port, Access access);

  void start(std::function<void(Socket)> on_connection);
  void close();

  // By its network alone, which is enough for one that a predecessor let in. If not, it is closed.
  bool lets_in(Socket& socket);

  // Returns whether a peer that was let in before may stay.
  std::function<bool(const IpAddress&)> restrict_to(Access access);

  const Address& address() const { return port_->address; }  // For any thread.

 private:
  struct Stranger {
    Socket socket;
    Timer deadline;
    std::string line;
  };
  using StrangerPointer = std::shared_ptr<Stranger>;

  void accept();
  void await_hello(Socket socket);
  void hear(const StrangerPointer& stranger);
  void refuse(const StrangerPointer& stranger, const std::string& reason);

  EventLoop& loop_;
  const std::shared_ptr<const Port> port_;
  Access access_;
  asio::basic_socket_acceptor<Tcp, EventLoop::executor_type> acceptor_;
  Timer pause_;
  std::function<void(Socket)> on_connection_;
  std::list<StrangerPointer> strangers_;
  log::Throttle warnings_{log::Level::warning};
};

}  // namespace spectrad
