// The settings that all inputs of UDP packets have.
#pragma once

#include "config/transport.hpp"
#include "daemon/io/input.hpp"

namespace spectrad {

struct PacketSettings {
  std::vector<Address> addresses;  // Together they carry one stream.
  Count threads = 1;               // For each.
  Duration reorder{};              // How long a missing packet is waited for.

  // `key` names the input, and has the addresses.
  static PacketSettings read(const Options& keys, const std::string& key);

  // With more than one, the order in which packets arrive means little.
  Count readers() const { return threads * std::ssize(addresses); }

  std::vector<ListeningAddress> listens_on() const;
  std::vector<std::shared_ptr<const Port>> open(const InputContext& context) const;
  bool operator==(const PacketSettings&) const = default;
};

// A number of so many bits, as headers have them: 7, or 0x1F.
Count as_identifier(const Setting& setting, int bits);

std::vector<Address> as_addresses(const Setting& setting);

// The input's own key, `threads` and `reorder`.
OptionTable packet_options(std::string_view key, std::string_view help);

}  // namespace spectrad
