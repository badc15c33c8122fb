// A configuration that has been read and checked. Each `place` says where the user wrote a part,
// such as "vhf.yaml:12", so that a later refusal can point there.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <memory>
#include <set>

#include "config/access.hpp"
#include "config/address.hpp"
#include "config/transport.hpp"
#include "pipeline/base/timestamp.hpp"
#include "pipeline/graph/planner.hpp"
#include "pipeline/graph/sizing.hpp"
#include "pipeline/graph/supervision.hpp"

namespace spectrad {

// What a sender can tell about its samples while it runs.
struct Tuning {
  double sample_rate = 1;
  double center_frequency = 0;
  bool lower_sideband = false;
  Scalar scalar = Scalar::i16;  // Of its numbers.

  bool operator==(const Tuning&) const = default;
};

using Tunings = std::map<std::string, Tuning>;  // By stream, as their senders have told them.

// The parts of a tuning that the configuration leaves to the sender.
struct SenderTunes {
  bool sample_rate = false;
  bool center_frequency = false;
  bool sideband = false;
  bool scalar = false;
  bool is_big_endian = true;  // The order of the numbers that it chooses.

  bool operator==(const SenderTunes&) const = default;
};

struct InputConfig {
  std::string place;
  std::string kind;  // The key that chooses its transport.
  std::shared_ptr<const InputSource> source;
  InputSignal signal;
  std::optional<SenderTunes> sender_tunes;  // None unless its sender tells its tuning.
  bool realtime = false;                    // True if a recording is played at its sample rate.
  std::optional<Timestamp> start_time;
  std::chrono::duration<double> hole_timeout{};  // How long missing samples are waited for.
  bool drop_when_full = false;
  std::optional<std::chrono::duration<double>> idle_timeout;
  Access access;
  std::shared_ptr<const ForwardTarget> forward;  // Null unless it stands in place of the products.
  bool feeds_detector = false;                   // True if one of the products makes events.
  std::set<std::vector<Count>> frame_shapes;     // Those of its products' that have several axes.
  std::string origins;  // For the log: where the rate and the frequency come from. May be empty.

  // True if an input that was opened for `other` can go on for this one. It only has to be told of
  // the new `access`.
  bool takes_samples_as(const InputConfig& other) const;

  // The source's terms, and the layout of the samples.
  std::string terms() const;
};

struct OutputConfig {
  std::string place;
  std::shared_ptr<const OutputTarget> target;
};

// A product whose results reach the daemon. One that only feeds others on the device is in the
// stream's graph alone.
struct ProductConfig {
  Description description;
  Remarks remarks;
  std::vector<OutputConfig> outputs;
  ProductPlace place;     // In the stream's plan.
  std::size_t chain = 0;  // In the stream's graph.
};

struct StreamConfig {
  std::string place;
  InputConfig input;
  StreamGraph graph;  // The products as they were read, from which they can be planned again.
  StreamPlan plan;    // Its tasks are sized when the devices are known.
  std::vector<ProductConfig> products;
  std::vector<std::string> warnings;  // About its products.
  bool names_buffer = false;

  std::optional<Count> find(const std::string& product) const;  // Its index in `products`.
};

struct HttpConfig {
  std::string place;
  Address address;
  Access access;
  std::vector<std::string> hosts;  // The names by which it may be asked for, in lower case.
  bool keeps_history = true;
};

struct Config {
  std::optional<HttpConfig> http;
  std::vector<DeviceName> devices;  // Empty for `auto`.
  std::string devices_place;
  std::optional<Count> device_memory;
  std::optional<Count> cpu_threads;
  WatchdogSettings watchdog;
  std::optional<std::filesystem::path> trace;  // From the command line.
  bool drills = false;
  std::optional<std::filesystem::path> control;
  std::string control_place;
  std::size_t log_level = 0;  // debug, info, warning, error
  bool json_log = false;
  std::chrono::duration<double> rates_interval{};
  std::chrono::duration<double> shutdown_timeout{};
  std::vector<StreamConfig> streams;
  std::vector<std::string> warnings;
  std::vector<std::string> obstacles;  // To serving it here, though it may be right elsewhere.
};

// The keys at the top of a configuration, and those of one stream.
const OptionTable& config_options();
const OptionTable& stream_options();

// These throw Refusal. `kinds` are the inputs and outputs that the configuration may name. Paths
// are relative to `folder`, or to the file.
Config read_config(const Setting& root, const std::filesystem::path& folder, const Kinds& kinds,
                   const Tunings& tunings = {});
Config load_config(const std::filesystem::path& path, const Kinds& kinds,
                   const Tunings& tunings = {},
                   const std::optional<std::filesystem::path>& folder = {});

}  // namespace spectrad
