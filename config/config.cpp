#include "config/config.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/input_settings.hpp"
#include "config/observation_settings.hpp"
#include "config/product_settings.hpp"
#include "config/review.hpp"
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
    buffer->refuse(fmt::format(
        "a buffer of {} cannot hold a frame of every channel{}; it needs {} ({} bytes)",
        buffer->text, plan.held_samples > 0 ? ", and the samples that outputs hold" : "",
        format_bytes(least), least));
  }
  return bytes;
}

std::shared_ptr<const ForwardTarget> read_forward(const Setting& setting,
                                                  const std::filesystem::path& folder,
                                                  const Kinds& kinds) {
  const Keys all(setting, keys_of(kinds.forwards));
  // While there is only one kind, its own table says best what is missing.
  const ForwardKind& kind =
      kinds.forwards.size() == 1 ? kinds.forwards.front() : chosen_kind(all, kinds.forwards);
  return kind.read(Options(setting, kind.options), folder);
}

StreamConfig read_stream(const Setting& entry, const std::filesystem::path& folder,
                         const Kinds& kinds, bool fuses, const Tunings& tunings,
                         std::vector<std::string>& warnings) {
  const std::string name = name_of(entry);
  const Options keys(entry, stream_options());
  InputReader input(keys.require("input"), folder, kinds);
  StreamConfig stream{entry.place, input.kind().read(input)};
  warnings.insert(warnings.end(), input.warnings.begin(), input.warnings.end());
  if (tunings.contains(name)) tune(stream.input, tunings.at(name));
  stream.graph.name = name;
  Observation& observation = stream.input.signal.observation;
  observation = keys.read("observation", read_observation, observation).value_or(observation);
  if (const Setting* forward = keys.find("forward")) {
    if (stream.input.source->is_pooled() || keys.find("products") != nullptr)
      forward->refuse(
          "a stream that is forwarded has no products here, and does not come from a pool");
    if (stream.input.signal.flags_missing)
      forward->refuse("forwarded samples carry no flags; leave out when_missing");
    stream.input.forward = read_forward(*forward, folder, kinds);
  }
  read_products(stream.input.forward ? std::span<const Setting>()
                                     : named_entries(keys.require("products"), limits::products),
                input, kinds, fuses, stream);
  warnings.insert(warnings.end(), stream.warnings.begin(), stream.warnings.end());
  const Setting* buffer = input.keys().find("buffer");
  stream.plan.input().ring_bytes = choose_ring_bytes(buffer, stream.plan.input());
  stream.names_buffer = buffer != nullptr;
  if (input.kind().complete_stream != nullptr) input.kind().complete_stream(stream, buffer);
  return stream;
}

const OptionTable& http_options() {
  static const OptionTable table{
      address_option("listen", "The address of the live page, /healthz and /metrics."),
      allow_option(),
      token_option(),
      {"hosts", value_type::list_of(value_type::text(), "a list of names"), "",
       "The host names by which the daemon may be asked for."},
      {"history", value_type::flag(), "true",
       "Keeps recent results for the live page, in up to 32 MiB."}};
  return table;
}

const OptionTable& log_options() {
  using namespace value_type;
  static const OptionTable table{
      {"level", choice({"debug", "info", "warning", "error"}), "info",
       "The least severe lines that are written."},
      {"format", choice({"text", "json"}), "text",
       "Whether each line is text, or an object of JSON."},
      {"rates_every", duration(), "10s", "How often the streams' rates are logged."}};
  return table;
}

void read_log(const Setting& setting, Config& config) {
  const Options keys(setting, log_options());
  config.json_log = keys.choice("format") == 1;
  config.log_level = keys.choice("level");
  config.rates_interval = as_duration(keys.value("rates_every"));
}

HttpConfig read_http(const Setting& setting, const std::filesystem::path& folder) {
  if (setting.kind != Setting::Kind::map) return {setting.place, as_address(setting)};
  const Options keys(setting, http_options());
  HttpConfig http{keys.require("listen").place, as_address(keys.require("listen")),
                  read_access(keys, folder)};
  http.keeps_history = keys.flag("history");
  const Setting* hosts = keys.find("hosts");
  for (const Setting& host : hosts != nullptr ? hosts->items() : std::span<const Setting>()) {
    if (as_text(host).find_first_of(":/* ") != std::string::npos)
      host.expected("names alone, such as spectra.example.org");
    http.hosts.push_back(lower_case(host.text));
  }
  return http;
}

}  // namespace

const OptionTable& stream_options() {
  using namespace value_type;
  static const OptionTable table{
      {"input", defined("input", "an input"), "", "Where the samples come from, and what they are.",
       true},
      {"products", named(defined("product", ""), "a map from names to products"), "",
       "What is computed from the samples."},
      {"observation", map_of(observation_options(), "a map"), "",
       "What a telescope looks at, for the files that say so."},
      {"forward", defined("forward", "a pool"), "",
       "In place of products, the pool that computes them."}};
  return table;
}

const OptionTable& config_options() {
  using namespace value_type;
  static const OptionTable table{
      {"streams", named(map_of(stream_options(), ""), "a map from names to streams"), "",
       "The streams of samples, each with an input and its products.", true},
      {"http", any_of({text(), map_of(http_options(), "")}, "an address, or a map with listen"), "",
       "Where the live page, /healthz and /metrics are served."},
      {"devices", list_of(text(), "auto, or a list of cpu and cuda:N"), "auto",
       "The devices that compute, each with a worker of its own."},
      {"device_memory", size(), "", "The most memory that one worker takes for its buffers."},
      {"watchdog", map_of(watchdog_options(), "a map"), "",
       "How the devices are watched, and what is done when one fails."},
      {"drills", flag(), "false", "Lets `spectrad drill` rehearse faults on this daemon."},
      {"control", path(), "",
       "The socket through which commands such as `spectrad reload` reach the daemon."},
      {"log", map_of(log_options(), "a map"), "", "What the log has, and in which form."},
      {"shutdown_timeout", duration(), "10s",
       "How long a stop, a restart or a reload waits for devices and readers."},
      {"cpu_threads", integer(1, limits::cpu_threads), "",
       "The number of threads of each CPU device."},
      {"engine", choice({"cufft", "auto"}), "auto",
       "With cufft, no product uses fused kernels unless it says so itself."}};
  return table;
}

std::optional<Count> StreamConfig::find(const std::string& product) const {
  for (Count index = 0; index < std::ssize(products); ++index) {
    if (products[index].description.product == product) return index;
  }
  return std::nullopt;
}

Config read_config(const Setting& root, const std::filesystem::path& folder, const Kinds& kinds,
                   const Tunings& tunings) {
  const Options keys(root, config_options());
  // A section that is left out is read as an empty one, and so gets its table's defaults.
  const auto section = [&keys](std::string_view key) {
    return keys.find(key) != nullptr ? keys.require(key) : Setting{};
  };
  Config config;
  config.http = keys.read("http", read_http, folder);
  if (const Setting* devices = keys.find("devices")) {
    config.devices = as_devices(*devices);
    config.devices_place = devices->place;
  }
  config.device_memory = keys.read("device_memory", as_bytes);
  if (keys.find("cpu_threads") != nullptr) config.cpu_threads = keys.integer("cpu_threads");
  config.watchdog = read_watchdog(section("watchdog"), folder);
  if (const Setting* drills = keys.find("drills")) {
    config.drills = as_flag(*drills);
    config.control_place = drills->place;
  }
  if (const Setting* control = keys.find("control")) {
    config.control = as_path(*control, folder);
    config.control_place = control->place;
  }
  config.shutdown_timeout = as_duration(keys.value("shutdown_timeout"));
  read_log(section("log"), config);
  for (const Setting& entry : named_entries(keys.require("streams"), limits::streams)) {
    config.streams.push_back(
        read_stream(entry, folder, kinds, may_fuse(keys, true), tunings, config.warnings));
  }
  const auto computes = [](const StreamConfig& stream) { return !stream.products.empty(); };
  if (config.devices.empty() && std::ranges::none_of(config.streams, computes))
    config.devices = {{DeviceKind::cpu}};
  review(config);
  return config;
}

Config load_config(const std::filesystem::path& path, const Kinds& kinds, const Tunings& tunings,
                   const std::optional<std::filesystem::path>& folder) {
  return read_config(read_yaml_file(path), folder.value_or(path.parent_path()), kinds, tunings);
}

}  // namespace spectrad
