#include "config/address.hpp"

#include <fmt/core.h>

#include "pipeline/base/values.hpp"

namespace spectrad {

std::string Address::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

Address as_address(const Setting& setting) {
  constexpr std::string_view what = R"(an address such as 127.0.0.1:7100 or "[::1]:7100")";
  if (setting.kind != Setting::Kind::text) setting.expected(what);
  const std::string text = as_text(setting);
  const std::size_t colon = text.rfind(':');
  std::string host = colon == std::string::npos ? "" : text.substr(0, colon);
  const std::string port = text.substr(colon + 1);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find_first_of(":/ ") != std::string::npos) {
    setting.expected(what);
  }
  if (port.empty() || port.find_first_not_of("0123456789") != std::string::npos)
    setting.expected(what);
  const Count number = as_integer({setting.place, "the port", Setting::Kind::text, port}, 0, 65535);
  return {host.empty() ? "127.0.0.1" : host, static_cast<std::uint16_t>(number)};
}

Address as_remote_address(const Setting& setting) {
  Address address = as_address(setting);
  if (address.port == 0) setting.expected("an address with a port from 1 to 65535");
  return address;
}

Option address_option(std::string_view name, std::string_view help) {
  ValueType type = value_type::text();
  type.description = "an address";
  return {.name = name, .type = type, .help = help, .is_required = true};
}

}  // namespace spectrad
