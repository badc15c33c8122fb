// The process's listening sockets. One that is open already, by an earlier configuration, an
// earlier process or systemd, is used again, so that nobody finds it closed meanwhile.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "config/address.hpp"
#include "daemon/net/local_socket.hpp"

namespace spectrad {

struct Port {
  static constexpr int wanted_buffer_bytes = 64 * MiB;  // For datagrams.

  Descriptor socket;
  Address address;  // With the number that it was given.
  std::string key;  // What was asked for.

  bool takes_datagrams() const { return key.starts_with("udp "); }
  Count buffer_bytes() const;

  // The datagrams that the kernel has dropped since the last call. It is for one input at a time.
  Count take_drops() const;
  mutable std::uint32_t drops_taken = 0;
};

// For one thread.
class Ports {
 public:
  void take_from_systemd(Descriptor socket);
  void inherit(Descriptor socket, const std::string& key);

  // Closes the inherited ones that nothing has asked for.
  void close_unused();

  // These throw Refusal. `owner` tells apart those that ask for any free port.
  std::shared_ptr<const Port> open(const Address& address, const std::string& owner);
  std::shared_ptr<const Port> open_datagrams(const Address& address, const std::string& owner);
  std::shared_ptr<const LocalListener> open(const std::filesystem::path& path, mode_t permissions);

  // One that shares its number with another would take connections from that, which a refused
  // configuration must not. So it listens only now.
  void listen_on_shared_numbers();

  // Those that the next process would otherwise have to open anew.
  std::vector<std::shared_ptr<const Port>> own();

 private:
  std::vector<std::shared_ptr<const Port>> activated_;
  std::vector<std::shared_ptr<const Port>> inherited_;
  std::vector<std::weak_ptr<const Port>> own_;
  std::map<std::filesystem::path, std::weak_ptr<const LocalListener>> local_;
};

}  // namespace spectrad
