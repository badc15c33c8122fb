#include "daemon/io/mqtt/mqtt_settings.hpp"

#include <fmt/core.h>
#include <mosquitto.h>
#include <unistd.h>

#include <cstring>

#include "daemon/formats/result_values.hpp"
#include "daemon/io/transports.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

constexpr Count most_published_values = 16384;
constexpr const char* mqtt_url_expected =
    "a URL such as mqtt://HOST, or mqtts://HOST:8883/PREFIX for TLS";

// Returns the prefix of the topics.
std::string read_mqtt_url(const Setting& setting, MqttBroker& broker) {
  const std::string url = as_text(setting);
  if (url.find('@') != std::string::npos)
    setting.refuse("a broker's URL would show its secret in the log; give user and password");
  const std::size_t scheme_end = url.find("://");
  const std::string scheme = lower_case(url.substr(0, scheme_end));
  if (scheme_end == std::string::npos || (scheme != "mqtt" && scheme != "mqtts"))
    setting.expected(mqtt_url_expected);
  broker.uses_tls = scheme == "mqtts";
  const std::size_t path = std::min(url.find('/', scheme_end + 3), url.size());
  Setting place = setting;
  place.text = url.substr(scheme_end + 3, path - scheme_end - 3);
  if (place.text.empty()) setting.expected(mqtt_url_expected);
  if (place.text.find(':') == std::string::npos || place.text.ends_with(']'))
    place.text += broker.uses_tls ? ":8883" : ":1883";
  broker.address = as_remote_address(place);
  std::string prefix = url.substr(std::min(path + 1, url.size()));
  if (prefix.ends_with('/')) prefix.pop_back();
  return prefix.empty() ? "spectrad" : prefix;
}

void read_mqtt_login(const Options& keys, const std::filesystem::path& folder, MqttTarget& target) {
  MqttBroker& broker = target.broker;
  broker.user = keys.read("user", as_text).value_or("");
  if (const Setting* password = keys.find("password")) {
    keys.require("user");
    const Access secret = read_secret(*password, folder);
    std::tie(broker.password, target.unavailable) = std::tie(secret.token, secret.unavailable);
  }
  for (const auto& [name, path] :
       {std::pair("ca", &broker.ca), {"certificate", &broker.certificate}, {"key", &broker.key}}) {
    const Setting* given = keys.find(name);
    if (given == nullptr) continue;
    if (!broker.uses_tls)
      given->refuse(fmt::format("{} is for TLS, whose URL begins with mqtts://", name));
    *path = as_path(*given, folder);
    if (::access(path->c_str(), R_OK) != 0)
      target.unavailable = fmt::format("{}: cannot read {}: {}", given->place,
                                       printable(path->native()), std::strerror(errno));
  }
  if (broker.certificate.empty() != broker.key.empty())
    keys.require(broker.key.empty() ? "key" : "certificate");
}

std::shared_ptr<const OutputTarget> read_mqtt_output(const Options& keys,
                                                     const Description& description,
                                                     const std::filesystem::path& folder) {
  const Setting& url = keys.require("mqtt");
  const auto target = std::make_shared<MqttTarget>();
  const std::string prefix = read_mqtt_url(url, target->broker);
  target->topic = keys.read("topic", as_text).value_or(prefix + "/" + description.name());
  const std::string& topic = target->topic;
  if (topic.size() > 1024 || topic.starts_with('$') ||
      mosquitto_pub_topic_check(topic.c_str()) != MOSQ_ERR_SUCCESS ||
      mosquitto_validate_utf8(topic.data(), static_cast<int>(topic.size())) != MOSQ_ERR_SUCCESS) {
    url.refuse(fmt::format(
        "{} cannot be a topic: it has +, #, a control character or $ in front, or is too long",
        in_quotes(topic)));
  }
  read_mqtt_login(keys, folder, *target);
  const std::optional<std::string> lacked = lacks_few_values(description, most_published_values);
  target->sends_values = keys.read("values", as_flag)
                             .value_or(!description.has_events || !has_frequency_axis(description));
  if (target->sends_values && lacked) url.refuse("mqtt needs " + *lacked);
  if (!target->sends_values && !description.has_events)
    url.refuse("without values, mqtt needs events: end the stages with detect");
  target->buffer_bytes = as_bytes(keys.value("buffer"));
  if (target->buffer_bytes < 64 * KiB) keys.require("buffer").expected("at least 64KiB");
  return target;
}

}  // namespace

std::string MqttTarget::url() const {
  return fmt::format("{}://{}/{}", broker.uses_tls ? "mqtts" : "mqtt", broker.address.text(),
                     topic);
}

std::string MqttTarget::summary() const {
  return fmt::format("mqtt {}{}", url(), sends_values ? "" : ", events only");
}

Kinds mqtt_transport() {
  using namespace value_type;
  const OptionTable options{
      {"mqtt", text(), "", "The broker, as mqtt://HOST:PORT/PREFIX, or mqtts:// for TLS.", true},
      {"topic", text(), "", "In place of PREFIX/STREAM/PRODUCT."},
      {"values", flag(), "",
       "Whether results are sent too. By default they are, unless they are spectra with events."},
      {"buffer", size(), "16MiB",
       "So much is kept while the broker is away. Events go before results."},
      {"user", text(), "", "The user's name."},
      {"password", secret_type(), "", "Where to find the user's password."},
      {"ca", path(), "", "For TLS, the authorities to trust in place of the system's."},
      {"certificate", path(), "", "For TLS, the client's own certificate."},
      {"key", path(), "", "For TLS, the private key of that certificate."}};
  return {.outputs = {{options, read_mqtt_output}}};
}

}  // namespace spectrad
