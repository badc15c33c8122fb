#include "daemon/io/packet_settings.hpp"

#include <fmt/core.h>

#include "pipeline/base/values.hpp"

namespace spectrad {

PacketSettings PacketSettings::read(const Options& keys, const std::string& key) {
  constexpr std::size_t most_addresses = 64;
  const Setting& list = keys.require(key);
  if (list.items().empty() || list.items().size() > most_addresses)
    list.expected(fmt::format("an address, or a list of 1 to {}", most_addresses));
  PacketSettings settings;
  for (const Setting& address : list.items()) settings.addresses.push_back(as_address(address));
  settings.threads = keys.integer("threads");
  const Seconds reorder = keys.read("reorder", as_duration).value_or(Seconds(0.02));
  if (reorder > Seconds(1)) keys.require("reorder").expected("at most 1s");
  settings.reorder = to_duration(reorder);
  return settings;
}

std::vector<ListeningAddress> PacketSettings::listens_on() const {
  std::vector<ListeningAddress> all;
  all.reserve(addresses.size());
  for (const Address& address : addresses)
    all.push_back({.address = address, .takes_datagrams = true});
  return all;
}

std::vector<std::shared_ptr<const Port>> PacketSettings::open(const InputContext& context) const {
  std::vector<std::shared_ptr<const Port>> ports;
  for (const Address& address : addresses) {
    const std::string place = ports.empty() ? "" : fmt::format(" {}", ports.size());
    ports.push_back(context.ports.open_datagrams(address, context.stream + place));
  }
  return ports;
}

OptionTable packet_options(std::string_view key, std::string_view help) {
  Option addresses = address_option(key, help);
  addresses.type = value_type::list_of(addresses.type, "an address, or a list of them");
  return {addresses,
          {"threads", value_type::integer(1, 8), "1", "How many threads read each address."},
          {"reorder", value_type::duration(), "20ms",
           "How long the packets behind a missing one wait for it."}};
}

}  // namespace spectrad
