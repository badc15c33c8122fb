// A checked configuration. Each `place` says where a part was written, for later refusals.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <variant>

#include "config/access.hpp"
#include "config/address.hpp"
#include "config/broker.hpp"
#include "daemon/formats/file_options.hpp"
#include "pipeline/base/timestamp.hpp"
#include "pipeline/graph/description.hpp"
#include "pipeline/graph/input_signal.hpp"
#include "pipeline/graph/pieces.hpp"
#include "pipeline/graph/sizing.hpp"
#include "pipeline/graph/supervision.hpp"

namespace spectrad {

// Frequencies are offsets from the centre, in cycles a sample. Amplitudes are of full scale.
struct TestSignal {
  struct Tone {
    double frequency = 0;
    double amplitude = 0;

    bool operator==(const Tone&) const = default;
  };
  struct Chirp {
    double from = 0;
    double to = 0;
    Count period = 1;  // In samples.
    double amplitude = 0;

    bool operator==(const Chirp&) const = default;
  };

  std::vector<Tone> tones;
  std::vector<Chirp> chirps;
  double noise = 0;  // Root mean square.
  std::uint64_t seed = 0;
  std::optional<Count> samples;  // None for no end.

  bool operator==(const TestSignal&) const = default;
};

struct ListenSource {
  Address address;

  bool operator==(const ListenSource&) const = default;
};

struct ConnectSource {
  Address address;

  bool operator==(const ConnectSource&) const = default;
};

// What is not given stays as the server has it.
struct RtlTcpSource {
  Address address;
  std::optional<double> frequency;
  std::optional<double> sample_rate;
  std::optional<double> gain;  // In dB.
  bool automatic_gain = false;
  std::optional<double> ppm;
  std::optional<std::chrono::duration<double>> settle;  // Until the tuning holds.

  bool operator==(const RtlTcpSource&) const = default;
};

struct ZeroMqSource {
  std::string endpoint;
  std::string topic;

  bool operator==(const ZeroMqSource&) const = default;
};

struct Tuning {
  double sample_rate = 1;
  double center_frequency = 0;
  bool lower_sideband = false;

  bool operator==(const Tuning&) const = default;
};

using Tunings = std::map<std::string, Tuning>;  // By stream, as their senders have told them.

// What the configuration leaves out comes from the context packets.
struct Vita49Source {
  Address address;
  std::optional<std::uint32_t> stream_id;
  bool has_format = false;
  bool follows_rate = false;
  bool follows_frequency = false;
  bool follows_sideband = false;
  bool trusts_time = true;
  Tuning tuning;  // That the stream is planned for.

  bool operator==(const Vita49Source&) const = default;
};

struct NatsSource {
  BrokerStore store;
  double piece_seconds = usual_piece_seconds;
  Cutting cutting;
  std::string products;  // A digest, by which daemons know that they compute the same.
  Count product_count = 0;

  bool operator==(const NatsSource&) const = default;
};

struct SharedMemorySource {
  std::filesystem::path socket;

  bool operator==(const SharedMemorySource&) const = default;
};

struct FileSource {
  std::vector<std::filesystem::path> paths;
  FileOptions options;
  bool repeat = false;
  bool keeps_own_time = true;  // It comes before `start_time`.

  bool operator==(const FileSource&) const = default;
};

struct InputConfig {
  std::string place;
  std::variant<ListenSource, ConnectSource, SharedMemorySource, FileSource, TestSignal,
               RtlTcpSource, ZeroMqSource, Vita49Source, NatsSource>
      source;
  InputSignal signal;
  bool realtime = false;  // A file or a test signal is played at the sample rate.
  std::optional<Timestamp> start_time;
  bool framed = false;
  std::chrono::duration<double> hole_timeout{5};
  bool drop_when_full = false;
  std::optional<std::chrono::duration<double>> idle_timeout;
  Access access;
  std::optional<BrokerConfig> forward;  // To a pool, in place of any products.
  bool feeds_detector = false;          // One of the products makes events.
  std::string origins;  // For the log: where a file's rate and frequency come from. May be empty.

  // An input that was made for the one serves for the other, once it is told of their access.
  bool takes_samples_as(const InputConfig& other) const;
};

struct TcpTarget {
  Address address;
  bool raw = false;
  bool wait_when_slow = false;
  Access access;
  bool connects = false;  // To its one reader, in place of listening.
};

struct ZeroMqTarget {
  Address address;
  bool pushes = false;
  bool raw = false;
  bool tags = false;
  std::vector<std::string> allow;
};

struct NatsTarget {
  BrokerStore store;
  bool waits = false;
  bool is_pooled = false;
};

struct FileLimit {
  std::optional<std::chrono::duration<double>> time;
  std::optional<Count> bytes;
  std::optional<Count> files;
};

struct FileTarget {
  std::filesystem::path path;  // Its name may have a {time}.
  FileLimit rotate;
  FileLimit keep;
  bool replace = false;  // Otherwise the next free name is taken.
};

struct OutputConfig {
  std::string place;
  std::variant<TcpTarget, FileTarget, ZeroMqTarget, NatsTarget> target;
};

struct PlannedProduct;

// Plans a product's chain, as it was read, for a signal. It reads no file, and throws Refusal.
using ProductPlanner = std::function<PlannedProduct(const InputSignal&)>;

struct ProductConfig {
  Description description;
  std::vector<OutputConfig> outputs;
  ProductPlanner planner;  // Kept only where the sender can change the signal.
  ProductPlace place;      // In the stream's plan.
};

struct StreamConfig {
  std::string place;
  InputConfig input;
  StreamPlan plan;  // Its tasks are sized when the devices are known.
  std::vector<ProductConfig> products;
  bool names_buffer = false;

  std::optional<Count> find(const std::string& product) const;  // Its index in `products`.
};

struct HttpConfig {
  std::string place;
  Address address;
  Access access;
  std::vector<std::string> hosts;  // The names by which it may be asked for, in lower case.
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
  std::size_t log_level = 1;  // debug, info, warning, error
  bool json_log = false;
  std::chrono::duration<double> rates_interval{10};
  std::chrono::duration<double> shutdown_timeout{10};
  std::vector<StreamConfig> streams;
  std::vector<std::string> warnings;
  std::vector<std::string> obstacles;  // To serving it here, though it may be right elsewhere.
};

// These throw Refusal. Paths are relative to `folder`, or to the file.
Config read_config(const Setting& root, const std::filesystem::path& folder,
                   const Tunings& tunings = {});
Config load_config(const std::filesystem::path& path, const Tunings& tunings = {});

}  // namespace spectrad
