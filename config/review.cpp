#include "config/review.hpp"

#include <fmt/core.h>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

bool is_loopback(const std::string& host) {
  return lower_case(host) == "localhost" || host == "::1" ||
         (parse_ip(host) && host.starts_with("127."));
}

// Remembers the ports that have been seen, and where each was written.
class PortReview {
 public:
  explicit PortReview(Config& config) : config_(config) {}

  void add(const ListeningAddress& listening, const Access& access, const std::string& place) {
    const Address& address = listening.address;
    if (address.port != 0)
      listening.takes_datagrams ? take_udp(address, place) : take_tcp(address, place);
    if (!access.unavailable.empty()) config_.obstacles.push_back(access.unavailable);
    if (is_loopback(address.host) || access != Access{}) return;
    config_.warnings.push_back(fmt::format(
        "{}: anyone who can reach {} is let in; \"allow\" names the networks that belong", place,
        address.text()));
  }

  void add(const std::filesystem::path& socket, const std::string& place) {
    if (const auto [other, is_free] = local_.try_emplace(socket.lexically_normal(), place);
        !is_free)
      throw Refusal(fmt::format("{}: {} is already used at {}", place, printable(socket.native()),
                                other->second));
  }

 private:
  struct PortUse {
    bool is_wildcard = false;  // True if it takes the port on every interface.
    std::string place;
  };

  void take_tcp(const Address& address, const std::string& place) {
    if (const auto [other, is_free] = tcp_.try_emplace(address.text(), place); !is_free)
      throw Refusal(
          fmt::format("{}: {} is already used at {}", place, address.text(), other->second));
    const bool is_wildcard = address.host == "0.0.0.0" || address.host == "::";
    const auto [other, is_free] = tcp_ports_.try_emplace(address.port, PortUse{is_wildcard, place});
    if (!is_free && (is_wildcard || other->second.is_wildcard))
      throw Refusal(fmt::format("{}: port {} is already used at {}", place, address.port,
                                other->second.place));
  }

  void take_udp(const Address& address, const std::string& place) {
    if (const auto [other, is_free] = udp_.try_emplace(address.text(), place); !is_free) {
      throw Refusal(fmt::format("{}: {} is already used at {}; each stream needs a port of its own",
                                place, address.text(), other->second));
    }
  }

  Config& config_;
  std::map<std::string, std::string> tcp_;  // From an address to its place.
  std::map<std::string, std::string> udp_;
  std::map<std::filesystem::path, std::string> local_;
  std::map<std::uint16_t, PortUse> tcp_ports_;
};

}  // namespace

void review(Config& config) {
  PortReview ports(config);
  const auto add = [&](const TransportSettings& settings, const Access& access,
                       const std::string& place) {
    if (std::string obstacle = settings.obstacle(); !obstacle.empty())
      config.obstacles.push_back(std::move(obstacle));
    for (const ListeningAddress& address : settings.listens_on()) ports.add(address, access, place);
    for (const std::filesystem::path& socket : settings.local_sockets()) ports.add(socket, place);
  };
  if (config.http) ports.add({config.http->address}, config.http->access, config.http->place);
  for (const StreamConfig& stream : config.streams) {
    if (stream.input.forward) add(*stream.input.forward, {}, stream.place);
    add(*stream.input.source, stream.input.access, stream.input.place);
    for (const ProductConfig& product : stream.products) {
      for (const OutputConfig& output : product.outputs) {
        add(*output.target, output.target->admits(), output.place);
        if (output.target->needs_http() && !config.http)
          throw Refusal(output.place +
                        ": this output is served by the daemon's http, which it lacks; add http: "
                        "127.0.0.1:9470");
      }
    }
  }
}

}  // namespace spectrad
