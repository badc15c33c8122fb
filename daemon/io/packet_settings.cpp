#include "daemon/io/packet_settings.hpp"

#include <fmt/core.h>

#include <charconv>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {

Count as_identifier(const Setting& setting, int bits) {
  const Count most = (Count{1} << bits) - 1;
  const std::string text = lower_case(setting.text);
  if (!text.starts_with("0x")) return as_integer(setting, 0, most);
  Count id = 0;
  const auto [rest, error] = std::from_chars(text.data() + 2, text.data() + text.size(), id, 16);
  if (error != std::errc() || *rest != '\0' || id < 0 || id > most)
    setting.expected(fmt::format("a number of {} bits, such as 7 or 0x1F", bits));
  return id;
}

std::vector<Address> as_addresses(const Setting& setting) {
  constexpr std::size_t most = 64;
  if (setting.items().empty() || setting.items().size() > most)
    setting.expected(fmt::format("an address, or a list of 1 to {}", most));
  std::vector<Address> addresses;
  for (const Setting& address : setting.items()) addresses.push_back(as_address(address));
  return addresses;
}

PacketSettings PacketSettings::read(const Options& keys, const std::string& key) {
  PacketSettings settings{as_addresses(keys.require(key))};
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
