// Who may connect to a listener: from which networks, and with which token.
#pragma once

#include <array>
#include <filesystem>

#include "pipeline/base/options.hpp"

namespace spectrad {

using IpAddress = std::array<std::uint8_t, 16>;  // Of IPv4, as IPv6 maps it.

std::optional<IpAddress> parse_ip(const std::string& text);

struct Network {
  IpAddress first{};
  int bits = 128;

  bool contains(const IpAddress& address) const;
  bool operator==(const Network&) const = default;
};

struct Access {
  std::vector<Network> allow;  // Empty for every network.
  std::string token;           // Empty for none.
  std::string unavailable;     // Why there is none though one is wanted. Then it cannot serve.

  bool allows(const IpAddress& address) const;
  bool is_token(std::string_view offered) const;
  bool operator==(const Access&) const = default;
};

// The keys `allow` and `token`, for the table of anything that listens. For `only_for`, see Option.
Option allow_option(std::string_view only_for = {});
Option token_option(std::string_view only_for = {});
ValueType secret_type();  // {file: PATH} or {credential: NAME}

// Reads those two keys. Throws Refusal.
Access read_access(const Keys& keys, const std::filesystem::path& folder);

// Reads a password or a token. The result has it as its `token`.
Access read_secret(const Setting& setting, const std::filesystem::path& folder);

// Reads the token in a file. `setting` is where the user has named that file.
std::string read_token(const Setting& setting, const std::filesystem::path& path);

}  // namespace spectrad
