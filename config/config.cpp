#include "config/config.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "config/input_settings.hpp"
#include "config/pool_settings.hpp"
#include "config/product_settings.hpp"
#include "config/tuning.hpp"
#include "config/watchdog_settings.hpp"
#include "config/yaml.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

DeviceName as_device(const Setting& setting) {
  const std::string name = lower_case(setting.text);
  if (name == "cpu") return {DeviceKind::cpu};
  if (!name.starts_with("cuda:")) setting.expected("auto, or a list of cpu and cuda:N");
  return {
      DeviceKind::cuda,
      as_integer({setting.place, "a GPU's number", Setting::Kind::text, name.substr(5)}, 0, 1023)};
}

std::vector<DeviceName> as_devices(const Setting& setting) {
  if (lower_case(setting.text) == "auto") return {};
  if (setting.items().empty() || setting.items().size() > limits::devices) {
    setting.expected(fmt::format("auto, or a list of 1 to {} devices", limits::devices));
  }
  std::vector<DeviceName> devices;
  for (const Setting& item : setting.items()) devices.push_back(as_device(item));
  return devices;
}

const std::vector<Setting>& named_entries(const Setting& map, std::size_t most) {
  if (map.kind != Setting::Kind::map || map.children.empty()) {
    map.expected("a map from names to their settings");
  }
  if (map.children.size() > most) {
    map.refuse(
        fmt::format("there are {} {}, and the limit is {}", map.children.size(), map.key, most));
  }
  return map.children;
}

Count choose_ring_bytes(const Setting* buffer, const RingPlan& plan) {
  if (buffer == nullptr) return default_ring_bytes(plan);
  const Count bytes = round_up(as_bytes(*buffer), ring_step);
  if (const Count least = least_ring_bytes(plan); bytes < least) {
    buffer->refuse(
        fmt::format("a buffer of {} cannot hold a frame of every channel; it needs {} ({} bytes)",
                    buffer->text, format_bytes(least), least));
  }
  return bytes;
}

void warn_of_byte_order(const InputConfig& input, std::vector<std::string>& warnings) {
  const SampleFormat& format = input.signal.layout.format;
  if (format.scalar_bytes() > 1 && !format.big_endian)
    warnings.push_back(input.place + ": VITA 49 is big-endian, but the format is " + format.name());
}

StreamConfig read_stream(const Setting& entry, const std::filesystem::path& folder, bool fuses,
                         const Tunings& tunings, std::vector<std::string>& warnings) {
  const std::string name = name_of(entry);
  const Keys keys(entry, {"input", "products", "forward"});
  const Keys input = input_keys(keys.require("input"));
  const FileFacts files = consult_files(keys.require("input"), folder);
  warnings.insert(warnings.end(), files.warnings.begin(), files.warnings.end());
  StreamConfig stream{entry.place, read_input(files, folder)};
  const bool is_tuned_by_sender = std::holds_alternative<Vita49Source>(stream.input.source);
  if (is_tuned_by_sender) {
    tune(stream.input, tunings.contains(name) ? &tunings.at(name) : nullptr);
    warn_of_byte_order(stream.input, warnings);
  }
  stream.plan = {name, {plan_stream(name, stream.input.signal)}};
  const bool is_pooled = std::holds_alternative<NatsSource>(stream.input.source);
  if (const Setting* forward = keys.find("forward")) {
    if (is_pooled || keys.find("products") != nullptr)
      forward->refuse(
          "a stream that is forwarded has no products here, and does not come from a pool");
    const Setting& broker = Keys(*forward, {"nats"}).require("nats");
    const BrokerStore store = read_broker(broker, folder);
    if (store.bytes || store.replicas)
      broker.refuse("the queue's size and replicas are set by the pool's input");
    stream.input.forward = store.broker;
  }
  for (const Setting& product : stream.input.forward
                                    ? std::span<const Setting>()
                                    : named_entries(keys.require("products"), limits::products)) {
    ProductSettings settings =
        read_product(product, name, stream.input.signal, files, folder, fuses);
    const ProductPlace place{0, std::ssize(stream.plan.input().products)};
    stream.plan.input().products.push_back(std::move(settings.planned.plan));
    stream.products.push_back({settings.planned.description, settings.outputs,
                               is_tuned_by_sender ? settings.planner : nullptr, place});
    stream.input.feeds_detector |= settings.planned.description.has_events;
    for (const std::string& warning : settings.planned.warnings) {
      warnings.push_back(product.place + ": " + warning);
    }
  }
  stream.plan.input().ring_bytes = choose_ring_bytes(input.find("buffer"), stream.plan.input());
  stream.names_buffer = input.find("buffer") != nullptr;
  if (is_pooled) join_pool(stream, input.find("buffer"));
  return stream;
}

HttpConfig read_http(const Setting& setting, const std::filesystem::path& folder) {
  if (setting.kind != Setting::Kind::map) return {setting.place, as_address(setting)};
  const Keys keys(setting, {"listen", "allow", "token", "hosts"});
  HttpConfig http{keys.require("listen").place, as_address(keys.require("listen")),
                  read_access(keys, folder)};
  const Setting* hosts = keys.find("hosts");
  for (const Setting& host : hosts != nullptr ? hosts->items() : std::span<const Setting>()) {
    if (as_text(host).find_first_of(":/* ") != std::string::npos)
      host.expected("names alone, such as spectra.example.org");
    http.hosts.push_back(lower_case(host.text));
  }
  return http;
}

bool is_loopback(const std::string& host) {
  return lower_case(host) == "localhost" || host == "::1" ||
         (parse_ip(host) && host.starts_with("127."));
}

template <class Visit>
void for_each_listener(const Config& config, const Visit& visit) {
  if (config.http) visit(config.http->address, config.http->access, config.http->place);
  for (const StreamConfig& stream : config.streams) {
    if (const auto* listen = std::get_if<ListenSource>(&stream.input.source)) {
      visit(listen->address, stream.input.access, stream.input.place);
    }
    for (const ProductConfig& product : stream.products) {
      for (const OutputConfig& output : product.outputs) {
        const auto* listen = std::get_if<TcpTarget>(&output.target);
        if (listen != nullptr && !listen->connects)
          visit(listen->address, listen->access, output.place);
        if (const auto* zeromq = std::get_if<ZeroMqTarget>(&output.target))
          visit(zeromq->address, Access{std::vector<Network>(zeromq->allow.size())}, output.place);
      }
    }
  }
}

void warn_if_open(Config& config, const Address& address, const Access& access,
                  const std::string& place) {
  if (is_loopback(address.host) || access != Access{}) return;
  config.warnings.push_back(
      fmt::format("{}: anyone who can reach {} is let in; \"allow\" names the networks that belong",
                  place, address.text()));
}

void review_listeners(Config& config) {
  std::map<std::string, std::string> taken;
  std::map<std::uint16_t, std::pair<bool, std::string>> numbers;
  const auto take = [&](const Address& address, const Access& access, const std::string& place) {
    if (const auto [other, free] = taken.try_emplace(address.text(), place);
        !free && address.port != 0) {
      throw Refusal(
          fmt::format("{}: {} is already used at {}", place, address.text(), other->second));
    }
    if (address.port != 0) {
      const bool is_wildcard = address.host == "0.0.0.0" || address.host == "::";
      const auto [other, free] = numbers.try_emplace(address.port, is_wildcard, place);
      if (!free && (is_wildcard || other->second.first)) {
        throw Refusal(fmt::format("{}: port {} is already used at {}", place, address.port,
                                  other->second.second));
      }
    }
    if (!access.unavailable.empty()) config.obstacles.push_back(access.unavailable);
    warn_if_open(config, address, access, place);
  };
  for_each_listener(config, take);
  for (const StreamConfig& stream : config.streams) {
    const auto* vita49 = std::get_if<Vita49Source>(&stream.input.source);
    if (vita49 == nullptr) continue;
    const std::string& place = stream.input.place;
    if (const auto [other, free] = taken.try_emplace("udp " + vita49->address.text(), place);
        !free && vita49->address.port != 0) {
      throw Refusal(fmt::format("{}: {} is already used at {}; each stream needs a port of its own",
                                place, vita49->address.text(), other->second));
    }
    warn_if_open(config, vita49->address, stream.input.access, place);
  }
}

}  // namespace

bool InputConfig::takes_samples_as(const InputConfig& other) const {
  const auto manner = [](const InputConfig& input) {
    return std::tie(input.source, input.signal.layout, input.signal.sample_rate, input.realtime,
                    input.start_time, input.framed, input.hole_timeout, input.drop_when_full,
                    input.forward);
  };
  return manner(*this) == manner(other) &&
         (!forward || signal.center_frequency == other.signal.center_frequency);
}

std::optional<Count> StreamConfig::find(const std::string& product) const {
  for (Count index = 0; index < std::ssize(products); ++index) {
    if (products[index].description.product == product) return index;
  }
  return std::nullopt;
}

Config read_config(const Setting& root, const std::filesystem::path& folder,
                   const Tunings& tunings) {
  const Keys keys(root, {"streams", "http", "devices", "device_memory", "watchdog", "drills",
                         "control", "log", "shutdown_timeout", "cpu_threads", "engine"});
  Config config;
  config.http = keys.read("http", read_http, folder);
  if (const Setting* devices = keys.find("devices")) {
    config.devices = as_devices(*devices);
    config.devices_place = devices->place;
  }
  config.device_memory = keys.read("device_memory", as_bytes);
  config.cpu_threads = keys.read("cpu_threads", as_integer, 1, limits::cpu_threads);
  config.watchdog = keys.read("watchdog", read_watchdog, folder).value_or(config.watchdog);
  if (const Setting* drills = keys.find("drills")) {
    config.drills = as_flag(*drills);
    config.control_place = drills->place;
  }
  if (const Setting* control = keys.find("control")) {
    config.control = as_path(*control, folder);
    config.control_place = control->place;
  }
  config.shutdown_timeout =
      keys.read("shutdown_timeout", as_duration).value_or(config.shutdown_timeout);
  if (const Setting* log = keys.find("log")) {
    const Keys log_keys(*log, {"level", "format", "rates_every"});
    config.json_log = log_keys.read("format", as_choice, Words{"text", "json"}) == 1;
    config.log_level = log_keys.read("level", as_choice, Words{"debug", "info", "warning", "error"})
                           .value_or(config.log_level);
    config.rates_interval =
        log_keys.read("rates_every", as_duration).value_or(config.rates_interval);
  }
  for (const Setting& entry : named_entries(keys.require("streams"), limits::streams)) {
    config.streams.push_back(
        read_stream(entry, folder, may_fuse(keys, true), tunings, config.warnings));
    for (const std::string& obstacle : broker_obstacles(config.streams.back()))
      config.obstacles.push_back(obstacle);
  }
  const auto computes = [](const StreamConfig& stream) { return !stream.products.empty(); };
  if (config.devices.empty() && std::ranges::none_of(config.streams, computes))
    config.devices = {{DeviceKind::cpu}};
  review_listeners(config);
  return config;
}

Config load_config(const std::filesystem::path& path, const Tunings& tunings) {
  return read_config(read_yaml_file(path), path.parent_path(), tunings);
}

}  // namespace spectrad
