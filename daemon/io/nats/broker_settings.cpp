#include "daemon/io/nats/broker_settings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/access.hpp"
#include "config/address.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

constexpr std::size_t most_servers = 32;

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.emplace_back(text.substr(0, end));
  }
  return parts;
}

std::string as_server(Setting setting) {
  // The message does not repeat what stands there.
  if (setting.text.find('@') != std::string::npos)
    setting.refuse(
        "a server's URL would show its secret in the log; give user and password, or token");
  const bool is_tls = lower_case(setting.text).starts_with("tls://");
  if (is_broker_address(setting.text)) setting.text.erase(0, setting.text.find("//") + 2);
  if (setting.text.ends_with('/')) setting.text.pop_back();
  if (setting.kind != Setting::Kind::text || setting.text.empty() ||
      setting.text.find_first_of("/,") != std::string::npos)
    setting.expected("a server such as nats://127.0.0.1:4222, or a list of them");
  const bool has_port =
      setting.text.find_first_not_of("0123456789") == std::string::npos ||
      (setting.text.find(':') != std::string::npos && !setting.text.ends_with(']'));
  if (!has_port) setting.text += ":4222";
  return (is_tls ? "tls://" : "nats://") + as_remote_address(setting).text();
}

void need_together(const Keys& keys, std::string_view one, std::string_view other) {
  if (keys.find(one) != nullptr) keys.require(other);
  if (keys.find(other) != nullptr) keys.require(one);
}

std::vector<std::string> as_servers(const Setting& setting) {
  if (setting.items().empty() || setting.items().size() > most_servers)
    setting.expected(fmt::format("1 to {} servers", most_servers));
  std::vector<std::string> servers;
  for (const Setting& server : setting.items()) servers.push_back(as_server(server));
  return servers;
}

const OptionTable& broker_options() {
  using namespace value_type;
  static const OptionTable table{
      {"servers", list_of(text(), "a list of URLs"), "", "The servers of one NATS cluster.", true},
      {"user", text(), "", "The user's name, which goes with a password."},
      {"password", secret_type(), "", "Where to find the user's password."},
      {"token", secret_type(), "", "Where to find the broker's token."},
      {"nkey", text(), "", "The user's public key, which goes with a seed."},
      {"seed", path(), "", "The file that holds the seed of the nkey."},
      {"credentials", path(), "", "A .creds file."},
      {"ca", path(), "", "For TLS, the authorities to trust in place of the system's."},
      {"certificate", path(), "", "For TLS, the client's own certificate."},
      {"key", path(), "", "For TLS, the private key of that certificate."},
      {"replicas", integer(1, 5), "", "How many servers keep a copy of the queue or the results."},
      {"size", size(), "", "How much the broker keeps of the queue or the results."}};
  return table;
}

}  // namespace

ValueType broker_type() {
  using namespace value_type;
  return any_of({list_of(text(), ""), map_of(broker_options(), "")},
                "a URL, a list of them, or a map with servers");
}

std::string BrokerConfig::text() const {
  return fmt::to_string(fmt::join(servers, ","));
}

bool BrokerConfig::uses_tls() const {
  return !ca.empty() || !certificate.empty() ||
         std::ranges::any_of(servers,
                             [](const std::string& url) { return url.starts_with("tls"); });
}

BrokerStore read_broker(const Setting& setting, const std::filesystem::path& folder) {
  if (setting.kind != Setting::Kind::map) return {{as_servers(setting)}};
  const Options keys(setting, broker_options());
  need_together(keys, "user", "password");
  need_together(keys, "nkey", "seed");
  need_together(keys, "certificate", "key");
  BrokerConfig broker{as_servers(keys.require("servers")), keys.read("user", as_text).value_or("")};
  broker.nkey = keys.read("nkey", as_text).value_or("");
  for (const auto& [key, secret] :
       {std::pair{"password", &broker.password}, {"token", &broker.token}}) {
    if (keys.find(key) == nullptr) continue;
    const Access access = read_secret(keys.require(key), folder);
    *secret = access.token;
    broker.unavailable += access.unavailable;
  }
  for (const auto& [key, path] : {std::pair{"seed", &broker.seed},
                                  {"credentials", &broker.credentials},
                                  {"ca", &broker.ca},
                                  {"certificate", &broker.certificate},
                                  {"key", &broker.key}}) {
    if (keys.find(key) == nullptr) continue;
    *path = as_path(keys.require(key), folder);
    if (std::error_code ignored; !std::filesystem::is_regular_file(*path, ignored))
      broker.unavailable = fmt::format("{}: there is no file {}", keys.require(key).place,
                                       printable(path->native()));
  }
  return {broker, keys.read("replicas", as_integer, 1, 5), keys.read("size", as_bytes)};
}

bool is_broker_address(std::string_view text) {
  const std::string lower = lower_case(text);
  return lower.starts_with("nats://") || lower.starts_with("tls://");
}

BrokerAddress read_broker_address(const std::string& text, Count names, Setting options) {
  const std::size_t start = text.find("//") + 2;
  std::vector<std::string> parts = split(std::string_view(text).substr(start), '/');
  if (std::ssize(parts) != names + 1) {
    throw Refusal(fmt::format("a broker's address is written as nats://HOST:4222/STREAM{}",
                              names > 1 ? "/PRODUCT" : ""));
  }
  if (options.kind != Setting::Kind::map)
    options.expected("a map such as {credentials: user.creds}");
  Setting& servers =
      options.children.emplace_back(Setting{"ADDRESS", "servers", Setting::Kind::list});
  for (const std::string& server : split(parts.front(), ','))
    servers.children.push_back(
        {"ADDRESS", "the server", Setting::Kind::text, text.substr(0, start) + server});
  BrokerAddress address{read_broker(options, {}).broker};
  if (!address.broker.unavailable.empty()) throw Refusal(address.broker.unavailable);
  for (const std::string& name : std::span(parts).subspan(1))
    address.names.push_back(name_of(Setting{"ADDRESS", name}));
  return address;
}

}  // namespace spectrad
