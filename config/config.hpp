// A checked configuration. Each `place` says where a part was written, for later refusals.
#pragma once

#include <chrono>
#include <filesystem>
#include <variant>

#include "config/address.hpp"
#include "pipeline/plan/description.hpp"
#include "pipeline/plan/signal.hpp"
#include "pipeline/plan/sizing.hpp"
#include "pipeline/plan/supervision.hpp"
#include "pipeline/plan/timestamp.hpp"

namespace spectrad {

// Frequencies are offsets from the centre, in cycles a sample. Amplitudes are of full scale.
struct TestSignal {
  struct Tone {
    double frequency = 0;
    double amplitude = 0;
  };
  struct Chirp {
    double from = 0;
    double to = 0;
    Count period = 1;  // In samples.
    double amplitude = 0;
  };

  std::vector<Tone> tones;
  std::vector<Chirp> chirps;
  double noise = 0;  // Root mean square.
  std::uint64_t seed = 0;
  std::optional<Count> samples;  // None for no end.
};

struct ListenSource {
  Address address;
};

struct ConnectSource {
  Address address;
};

struct SharedMemorySource {
  std::filesystem::path socket;
};

struct FileSource {
  std::filesystem::path path;
  bool repeat = false;
};

struct InputConfig {
  std::string place;
  std::variant<ListenSource, ConnectSource, SharedMemorySource, FileSource, TestSignal> source;
  Signal signal;
  bool realtime = false;  // A file or a test signal is played at the sample rate.
  std::optional<Timestamp> start_time;
  bool framed = false;
  std::chrono::duration<double> hole_timeout{5};
  bool drop_when_full = false;
  std::optional<std::chrono::duration<double>> idle_timeout;
};

struct ListenTarget {
  Address address;
  bool raw = false;
  bool wait_when_slow = false;
};

struct FileTarget {
  std::filesystem::path path;
  bool replace = false;  // Otherwise the next free name is taken.
};

struct OutputConfig {
  std::string place;
  std::variant<ListenTarget, FileTarget> target;
};

struct ProductConfig {
  Description description;
  std::vector<OutputConfig> outputs;
};

struct StreamConfig {
  std::string place;
  InputConfig input;
  StreamPlan plan;  // Its tasks are sized when the devices are known.
  std::vector<ProductConfig> products;
};

struct Config {
  std::optional<Address> http;
  std::string http_place;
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
  std::chrono::duration<double> rates_interval{10};
  std::chrono::duration<double> shutdown_timeout{10};
  std::vector<StreamConfig> streams;
  std::vector<std::string> warnings;
};

// These throw Refusal. Paths are relative to `folder`, or to the file.
Config read_config(const Setting& root, const std::filesystem::path& folder);
Config load_config(const std::filesystem::path& path);

}  // namespace spectrad
