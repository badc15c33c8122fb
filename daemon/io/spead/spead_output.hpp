// The output `spead`: channelised heaps, with the bins shared out among its addresses.
#pragma once

#include "config/transport.hpp"
#include "daemon/formats/spead/packet.hpp"

namespace spectrad::spead {

struct HeapTarget final : OutputTarget {
  std::vector<Address> addresses;
  ItemIds ids;
  Count spectra = 1;  // In a heap.
  Count first_antenna = 0;
  Count packet_bytes = 0;  // Of payload.
  int ttl = 1;
  std::optional<Count> bytes_per_second;
  std::optional<Timestamp> sync_time;
  std::string for_receivers;  // The keys that they need.

  std::unique_ptr<Output> open(const OutputContext& context) const override;
  std::string identity() const override;
  std::string summary() const override;
};

}  // namespace spectrad::spead
