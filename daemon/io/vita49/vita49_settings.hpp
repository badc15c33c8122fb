// The settings of the input `vita49`. What the user leaves out of the signal's description comes
// from the sender's context packets.
#pragma once

#include "daemon/io/packet_settings.hpp"

namespace spectrad {

struct Vita49Source final : Comparable<Vita49Source, InputSource> {
  PacketSettings packets;
  std::optional<std::uint32_t> stream_id;
  bool has_format = false;  // True if the user has given the sample format.
  bool trusts_time = true;  // True if the packets' timestamps are used.

  std::unique_ptr<Input> open(const InputContext& context) const override;
  std::string terms() const override { return "vita49 raw"; }
  bool continues(const InputSource& before) const override {
    return packets.addresses == before.as<Vita49Source>().packets.addresses;
  }
  std::vector<ListeningAddress> listens_on() const override { return packets.listens_on(); }
  bool operator==(const Vita49Source&) const = default;
};

}  // namespace spectrad
