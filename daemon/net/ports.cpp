#include "daemon/net/ports.hpp"

#include <linux/sock_diag.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "daemon/net/tcp.hpp"

namespace spectrad {
namespace {

Address address_of(const Tcp::endpoint& endpoint) {
  return {endpoint.address().to_string(), endpoint.port()};
}

Tcp::endpoint resolve(const Address& address) {
  EventLoop loop;
  const auto found =
      Resolver(loop).resolve(address.host, std::to_string(address.port), Resolver::passive);
  // "localhost" also names ::1, and most senders try only IPv4.
  Tcp::endpoint endpoint = *found.begin();
  for (const auto& entry : found) {
    if (!endpoint.address().is_v4() && entry.endpoint().address().is_v4()) endpoint = entry;
  }
  return endpoint;
}

void set_flag(const Descriptor& socket, int option, int value) {
  ::setsockopt(socket.get(), SOL_SOCKET, option, &value, sizeof(value));
}

// To move from 127.0.0.1 to 0.0.0.0, the old socket and the new have to share their number for a
// while. They allow that only for the moment, so that no other program can join in.
template <class Call>
void while_sharing(const std::vector<const Descriptor*>& sockets, Call call) {
  for (const Descriptor* socket : sockets)
    set_flag(*socket, SO_REUSEPORT, sockets.size() > 1 ? 1 : 0);
  const int error = call() == 0 ? 0 : errno;
  for (const Descriptor* socket : sockets) set_flag(*socket, SO_REUSEPORT, 0);
  if (error != 0) throw std::system_error(error, std::generic_category());
}

Descriptor bind_to(const Tcp::endpoint& endpoint, std::vector<const Descriptor*> siblings) {
  Descriptor socket(
      check_call(::socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0), "listen"));
  set_flag(socket, SO_REUSEADDR, 1);
  siblings.push_back(&socket);
  while_sharing(siblings, [&] { return ::bind(socket.get(), endpoint.data(), endpoint.size()); });
  if (siblings.size() == 1) check_call(::listen(socket.get(), SOMAXCONN), "listen");
  return socket;
}

Descriptor bind_datagrams(const Tcp::endpoint& endpoint) {
  Descriptor socket(
      check_call(::socket(endpoint.protocol().family(), SOCK_DGRAM | SOCK_CLOEXEC, 0), "listen"));
  // The first is cut to net.core.rmem_max. The second is not, but takes CAP_NET_ADMIN.
  for (const int option : {SO_RCVBUF, SO_RCVBUFFORCE})
    set_flag(socket, option, Port::wanted_buffer_bytes);
  const bool is_group = endpoint.address().is_multicast();
  set_flag(socket, SO_REUSEADDR, is_group ? 1 : 0);
  check_call(::bind(socket.get(), endpoint.data(), endpoint.size()), "listen");
  if (!is_group) return socket;
  group_req request{};
  std::memcpy(&request.gr_group, endpoint.data(), endpoint.size());
  check_call(::setsockopt(socket.get(), endpoint.address().is_v4() ? IPPROTO_IP : IPPROTO_IPV6,
                          MCAST_JOIN_GROUP, &request, sizeof(request)),
             "join the group");
  return socket;
}

[[noreturn]] void refuse_address(const Address& address, const std::string& why) {
  throw Refusal(fmt::format("cannot listen on {}: {}", address.text(), why));
}

std::shared_ptr<const Port> make_port(Descriptor socket, const std::string& key) {
  const Address address = address_of(local_endpoint(socket));
  const auto port = std::make_shared<Port>(Port{std::move(socket), address, key});
  port->take_drops();  // Those are an earlier process's.
  return port;
}

std::array<std::uint32_t, SK_MEMINFO_VARS> memory_of(const Descriptor& socket) {
  std::array<std::uint32_t, SK_MEMINFO_VARS> figures{};
  socklen_t size = sizeof(figures);
  ::getsockopt(socket.get(), SOL_SOCKET, SO_MEMINFO, figures.data(), &size);
  return figures;
}

}  // namespace

// Linux doubles what it was asked for, to make room for its own records.
Count Port::buffer_bytes() const {
  return memory_of(socket)[SK_MEMINFO_RCVBUF] / 2;
}

Count Port::take_drops() const {
  const std::uint32_t drops = memory_of(socket)[SK_MEMINFO_DROPS];
  return drops - std::exchange(drops_taken, drops);
}

void Ports::take_from_systemd(Descriptor socket) {
  activated_.push_back(make_port(std::move(socket), ""));
}

void Ports::inherit(Descriptor socket, const std::string& key) {
  own_.emplace_back(inherited_.emplace_back(make_port(std::move(socket), key)));
}

void Ports::close_unused() {
  inherited_.clear();
  for (const auto& port : activated_) {
    if (port.use_count() > 1) continue;
    log::warning("systemd listens on {}, but nothing in the configuration has that port",
                 port->address.text());
  }
}

std::shared_ptr<const Port> Ports::open(const Address& address, const std::string& owner) try {
  const Tcp::endpoint endpoint = resolve(address);
  // A socket unit decides the interfaces, so its number alone is enough.
  auto activated = std::ranges::find(activated_, address_of(endpoint), &Port::address);
  if (activated == activated_.end()) {
    activated = std::ranges::find(activated_, address.port,
                                  [](const auto& port) { return port->address.port; });
  }
  if (activated != activated_.end()) return *activated;

  const std::string key = address_of(endpoint).text() + (address.port == 0 ? " " + owner : "");
  const std::vector<std::shared_ptr<const Port>> ports = own();
  std::vector<const Descriptor*> siblings;
  for (const auto& port : ports) {
    if (port->takes_datagrams()) continue;
    if (port->key == key || port->address == address_of(endpoint)) return port;
    if (port->address.port == address.port) siblings.push_back(&port->socket);
  }
  std::shared_ptr<const Port> port = make_port(bind_to(endpoint, siblings), key);
  own_.emplace_back(port);
  return port;
} catch (const boost::system::system_error& error) {
  refuse_address(address, error.code().message());
} catch (const std::system_error& error) {
  refuse_address(address, error.code().message());
}

std::shared_ptr<const Port> Ports::open_datagrams(const Address& address,
                                                  const std::string& owner) try {
  const Tcp::endpoint endpoint = resolve(address);
  const std::string key =
      "udp " + address_of(endpoint).text() + (address.port == 0 ? " " + owner : "");
  for (const auto& port : own()) {
    if (port->key == key) return port;
  }
  std::shared_ptr<const Port> port = make_port(bind_datagrams(endpoint), key);
  own_.emplace_back(port);
  return port;
} catch (const boost::system::system_error& error) {
  refuse_address(address, error.code().message());
} catch (const std::system_error& error) {
  refuse_address(address, error.code().message());
}

std::shared_ptr<const LocalListener> Ports::open(const std::filesystem::path& path,
                                                 mode_t permissions) {
  std::shared_ptr<const LocalListener> listener = local_[path].lock();
  if (!listener) local_[path] = listener = std::make_shared<LocalListener>(path, permissions);
  return listener;
}

void Ports::listen_on_shared_numbers() {
  const std::vector<std::shared_ptr<const Port>> ports = own();
  std::map<std::uint16_t, std::vector<const Descriptor*>> by_number;
  for (const auto& port : ports) {
    if (!port->takes_datagrams()) by_number[port->address.port].push_back(&port->socket);
  }
  for (const auto& [number, sockets] : by_number) {
    if (sockets.size() == 1) continue;
    for (const Descriptor* socket : sockets)
      while_sharing(sockets, [socket] { return ::listen(socket->get(), SOMAXCONN); });
  }
}

std::vector<std::shared_ptr<const Port>> Ports::own() {
  std::erase_if(own_, [](const auto& port) { return port.expired(); });
  std::vector<std::shared_ptr<const Port>> ports;
  for (const auto& port : own_) ports.push_back(port.lock());
  return ports;
}

}  // namespace spectrad
