#include "daemon/cli/flags.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/access.hpp"
#include "config/yaml.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {

const Words& input_flag_keys() {
  static const Words keys{"format",
                          "sample_rate",
                          "center_frequency",
                          "sideband",
                          "channels",
                          "planar",
                          "channel_names",
                          "counts",
                          "scale",
                          "unit",
                          "start_time",
                          "buffer",
                          "iq",
                          "skip_bytes",
                          "capture",
                          "bare",
                          "subband_width",
                          "bit_order",
                          "levels",
                          "when_missing",
                          "bins",
                          "bin_width",
                          "date",
                          "sync_time"};
  return keys;
}

std::string flag_name(std::string_view key) {
  std::string name = "--" + std::string(key);
  std::ranges::replace(name, '_', '-');
  return name;
}

Setting text_setting(const std::string& place, const std::string& key, const std::string& text) {
  return {place, key, Setting::Kind::text, text};
}

Setting files_setting(const std::vector<std::string>& names) {
  Setting files{"INPUT", "file", Setting::Kind::list};
  for (const std::string& name : names)
    files.children.push_back(text_setting("INPUT", "file", name));
  return files;
}

Setting Flags::get(const std::string& key) const {
  const std::string& text = values_.at(key);
  if (text.starts_with('[') || text.starts_with('{')) {
    // An IPv6 address begins as a list does.
    if (text.find("]:") == std::string::npos) return read_yaml_text(text, flag_name(key), key);
  } else if (key == "stages" || key == "only" || key == "channel_names" || key == "levels" ||
             (key == "channels" && text.find(':') != std::string::npos) ||
             (key == "devices" && lower_case(text) != "auto")) {
    return read_yaml_text("[" + text + "]", flag_name(key), key);
  }
  return text_setting(flag_name(key), key, text);
}

std::string Flags::token() const {
  const std::optional<std::string> file = path("token_file");
  return file ? read_token(text_setting("--token-file", "token_file", *file), *file) : "";
}

std::optional<BrokerAddress> Flags::broker(const std::string& address, Count names) const {
  const bool is_broker = is_broker_address(address);
  for (const char* key : {"protocol", "connections", "keep", "token_file"}) {
    if (is_broker && has(key))
      throw Refusal(flag_name(key) + " is not for a broker; --nats has its credentials");
  }
  for (const char* key : {"nats", "from_start"}) {
    if (!is_broker && has(key))
      throw Refusal(flag_name(key) + " is only for an address that begins with nats://");
  }
  if (!is_broker) return std::nullopt;
  return read_broker_address(address, names, has("nats") ? get("nats") : map("nats", {}));
}

Setting Flags::map(const std::string& name, const Words& keys, std::vector<Setting> more) const {
  Setting setting{"the command line", name, Setting::Kind::map, "", std::move(more)};
  for (const std::string_view key : keys) {
    if (has(std::string(key))) setting.children.push_back(get(std::string(key)));
  }
  return setting;
}

Setting Flags::configuration(const std::string& stream, std::vector<Setting> source,
                             const std::string& product, std::vector<Setting> outputs) const {
  const Setting products = map("products", {},
                               {map(product, {"frame", "overlap", "precision", "stages"},
                                    {map("outputs", {}, std::move(outputs))})});
  const Setting input = map("input", input_flag_keys(), std::move(source));
  return map("the configuration", {"devices", "device_memory", "cpu_threads", "engine", "http"},
             {map("streams", {}, {map(stream, {"observation"}, {input, products})})});
}

}  // namespace spectrad
