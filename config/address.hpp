// A host and a TCP port.
#pragma once

#include <string>

#include "pipeline/base/options.hpp"

namespace spectrad {

struct Address {
  std::string host;
  std::uint16_t port = 0;  // To listen on 0 is to take any free port.

  std::string text() const;
  bool operator==(const Address&) const = default;
};

// "host:7100", "[::1]:7100", or a port alone, which is on the loopback.
Address as_address(const Setting& setting);
Address as_remote_address(const Setting& setting);  // Its port is not 0.

// A required key whose value is an address.
Option address_option(std::string_view name, std::string_view help);

}  // namespace spectrad
