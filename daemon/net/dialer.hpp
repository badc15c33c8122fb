// Connects to an address, trying for ever with growing pauses. Only source files include this.
#pragma once

#include "daemon/net/tcp.hpp"

namespace spectrad {

class Dialer {
 public:
  // `name` begins its lines in the log.
  Dialer(EventLoop& loop, std::string name, Address address);

  // `on_pause` is told why an attempt failed, or nothing after a connection has ended. The first
  // connection is the inherited one, if there is any.
  void start(std::function<void(Socket)> on_connection,
             std::function<void(const std::string&)> on_pause,
             std::vector<Descriptor> inherited = {});

  // The connection has ended. Only one that was of use makes the pauses short again.
  void redial(bool was_of_use);
  void give_up_on(const std::string& why) { failed(why); }  // It was not to what was wanted.
  void close();

  const Address& address() const { return address_; }

 private:
  void resolve();
  void connect(const Resolver::results_type& endpoints);
  void failed(const std::string& why);
  void retry(const std::string& why);
  void after(std::chrono::milliseconds delay, std::function<void()> action);

  EventLoop& loop_;
  const std::string name_;
  const Address address_;
  std::function<void(Socket)> on_connection_;
  std::function<void(const std::string&)> on_pause_;
  Resolver resolver_;
  Socket attempt_;
  Timer timer_;
  std::chrono::milliseconds pause_;
  // Looking up a name cannot be cancelled, and may outlast the dialer.
  const std::shared_ptr<bool> closed_ = std::make_shared<bool>();
  std::string last_failure_;
  log::Throttle failures_{log::Level::warning};
};

}  // namespace spectrad
