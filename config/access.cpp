#include "config/access.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

constexpr std::size_t most_networks = 1024;
constexpr std::size_t longest_token = 1024;

IpAddress masked(IpAddress address, int bits) {
  for (std::uint8_t& byte : address) {
    byte &= 0xff00U >> static_cast<unsigned>(std::clamp(bits, 0, 8));
    bits -= 8;
  }
  return address;
}

Network as_network(const Setting& setting) {
  const std::size_t slash = setting.text.find('/');
  const std::string host = setting.text.substr(0, slash);
  const std::optional<IpAddress> address = parse_ip(host);
  if (!address)
    setting.expected(R"(addresses or networks, such as 10.0.0.7, 10.1.0.0/16 or "::1")");
  if (setting.text == "0.0.0.0" || setting.text == "::")
    setting.refuse(fmt::format("no peer has the address {0}; {0}/0 is all of them", host));
  if (slash == std::string::npos) return {*address};
  const int width = host.find(':') == std::string::npos ? 32 : 128;
  const Setting length{setting.place, "the length after " + host + "/", Setting::Kind::text,
                       setting.text.substr(slash + 1)};
  const int bits = 128 - width + static_cast<int>(as_integer(length, 0, width));
  if (masked(*address, bits) != *address) {
    setting.refuse(fmt::format(
        "{} could be one host or its network; write {} alone, or the network's first address",
        setting.text, host));
  }
  return {*address, bits};
}

const OptionTable& secret_options() {
  static const OptionTable table{{"file", value_type::path(), "", "A file that holds the secret."},
                                 {"credential", value_type::text(), "",
                                  "The name in a LoadCredential= line of the systemd unit."}};
  return table;
}

void find_token(const Setting& setting, const std::filesystem::path& folder, Access& access) {
  // The message does not repeat what stands there, which may be the secret itself.
  if (setting.kind != Setting::Kind::map) {
    setting.refuse(fmt::format(
        "{0} must be {{file: PATH}} or {{credential: NAME}}, and not the {0} itself", setting.key));
  }
  const Setting& source = Options(setting, secret_options()).one_of(names_of(secret_options()));
  const char* credentials = std::getenv("CREDENTIALS_DIRECTORY");
  if (source.key == "file") {
    access.token = read_token(source, as_path(source, folder));
  } else if (as_text(source).find('/') != std::string::npos) {
    source.expected("the name in a LoadCredential= line, without a folder");
  } else if (credentials != nullptr) {
    access.token = read_token(source, as_path(source, credentials));
  } else {
    access.unavailable = fmt::format(
        "{}: the credential {} is only there under systemd, with LoadCredential={}:PATH",
        source.place, in_quotes(source.text), source.text);
  }
}

}  // namespace

std::optional<IpAddress> parse_ip(const std::string& text) {
  IpAddress address{};
  const std::string full = text.find(':') == std::string::npos ? "::ffff:" + text : text;
  const bool dotted = text.find_first_of(":.") != std::string::npos;
  return dotted && ::inet_pton(AF_INET6, full.c_str(), address.data()) == 1 ? std::optional(address)
                                                                            : std::nullopt;
}

// "::/0" is all of IPv6, and so takes in no address of IPv4.
bool Network::contains(const IpAddress& address) const {
  const auto is_v4 = [](const IpAddress& one) { return masked(one, 96) == parse_ip("0.0.0.0"); };
  return masked(address, bits) == first && is_v4(address) == is_v4(first);
}

bool Access::allows(const IpAddress& address) const {
  return allow.empty() ||
         std::ranges::any_of(allow, [&](const Network& one) { return one.contains(address); });
}

// In a time that does not tell how much of it was right.
bool Access::is_token(std::string_view offered) const {
  std::size_t difference = offered.size() ^ token.size();
  for (std::size_t index = 0; index < offered.size() && !token.empty(); ++index) {
    difference |= static_cast<unsigned char>(offered[index] ^ token[index % token.size()]);
  }
  return difference == 0;
}

Option allow_option(std::string_view only_for) {
  return {.name = "allow",
          .type = value_type::list_of(value_type::text(), "a list of networks"),
          .help = "The addresses and networks that may connect, such as 10.1.0.0/16.",
          .only_for = only_for};
}

Option token_option(std::string_view only_for) {
  return {.name = "token",
          .type = secret_type(),
          .help = "Where to find the secret that a peer has to present.",
          .only_for = only_for};
}

ValueType secret_type() {
  return value_type::map_of(secret_options(), "{file: PATH} or {credential: NAME}");
}

Access read_access(const Keys& keys, const std::filesystem::path& folder) {
  Access access;
  if (const Setting* allow = keys.find("allow")) {
    if (allow->items().empty() || allow->items().size() > most_networks) {
      allow->expected(fmt::format("a list of 1 to {} networks", most_networks));
    }
    for (const Setting& item : allow->items()) access.allow.push_back(as_network(item));
  }
  if (const Setting* token = keys.find("token")) find_token(*token, folder, access);
  return access;
}

Access read_secret(const Setting& setting, const std::filesystem::path& folder) {
  Access access;
  find_token(setting, folder, access);
  return access;
}

std::string read_token(const Setting& setting, const std::filesystem::path& path) {
  const std::string name = printable(path.native());
  std::ifstream file(path, std::ios::binary);
  std::string token(2 * longest_token, '\0');
  if (file) token.resize(file.read(token.data(), std::ssize(token)).gcount());
  if (!file.is_open() || file.bad()) {
    setting.refuse(fmt::format("cannot read the token in {}: {}", name, std::strerror(errno)));
  }
  if (token.starts_with("\xEF\xBB\xBF")) token.erase(0, 3);
  token.erase(0, token.find_first_not_of(" \t\r\n"));
  token.erase(token.find_last_not_of(" \t\r\n") + 1);
  const auto visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (token.empty() || token.size() > longest_token || !std::ranges::all_of(token, visible)) {
    setting.refuse(fmt::format(
        "{} must hold one token, of 1 to {} ASCII letters, digits and signs without spaces", name,
        longest_token));
  }
  return token;
}

}  // namespace spectrad
