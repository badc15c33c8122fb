// One daemon under `spectrad bench`: fed flat out, and read over TCP with its results checked.
#pragma once

#include "daemon/bench/packets.hpp"
#include "daemon/cli/flags.hpp"
#include "daemon/cli/wire_reader.hpp"
#include "daemon/service/service.hpp"

namespace spectrad {

enum class Feed { shared_memory, tcp, striped, packets, none };

// What is made of the spectra, before they are reduced.
enum class BenchEnding { powers, stokes, pairs, pairs_of_bytes, beams };

// Averaged power spectra of a tone in noise.
struct BenchJob {
  Feed feed = Feed::shared_memory;
  Count sockets = 1;
  Count threads = 1;          // That read each socket of packets.
  Count packet_bytes = 8192;  // Of samples.
  // If set, packets come at so many bytes a second and wait for nothing, as a digitiser's do.
  std::optional<double> pace;
  bool uses_sendfile = false;
  Count frame = 4096;
  Count overlap = 0;
  std::string format = "ci8";
  Count channels = 1;
  bool detrends = false;
  bool polyphase = false;  // With 16 taps, in place of a Hann window.
  BenchEnding ending = BenchEnding::powers;
  Count beams = 16;  // For that ending.
  std::string reduction = "average";
  std::optional<Count> averaged_frames;
  Count decimate = 0;              // Of a zoom on the tone.
  bool has_more_products = false;  // Three others then reduce the same powers in other ways.
  Count ring_bytes = BenchSignal::usual_ring_bytes;

  // For a chain of another kind: its name, all its stages, and whether a result's first channel is
  // right.
  struct Answer {
    std::string name;
    std::string stages;
    std::function<bool(std::span<const double> values)> is_right;
  };
  std::optional<Answer> answer;

  bool is_for_array() const {
    return ending != BenchEnding::powers && ending != BenchEnding::stokes;
  }
  std::string name() const;  // Its frame, and how else it differs from the usual job.
};

struct BenchSetup {
  static constexpr Count ring_bytes = BenchSignal::usual_ring_bytes;

  // Takes the devices from the flags.
  explicit BenchSetup(Flags its_flags);

  bool on_gpu() const { return hardware.devices.front().kind == DeviceKind::cuda; }
  // It is made when it is first asked for, which only the main thread may do.
  const BenchSignal& signal(const BenchJob& job = {}) const;

  bool wants_row(const std::string& name) const;  // By `--rows`.

  Config configure(const BenchJob& job) const;
  // With `has_client`, it looks for modules as the user's own scripts do, and finds this program.
  Command python(const char* script, std::vector<std::string> arguments,
                 bool has_client = false) const;

  Flags flags;
  Count averaged_frames = 1;
  Hardware hardware;

 private:
  mutable std::map<std::pair<std::string, Count>, BenchSignal> signals_;  // By format and channels.
};

// Returns when every one is running.
Health start_all_devices(Service& service);

// Of this process and those workers.
Seconds cpu_time(const std::vector<DeviceStatus>& devices);

Address address_in(const std::string& location);

class BenchRun {
 public:
  struct Rate {
    double per_second;
    double per_cpu_second;
    double per_device_second;  // Of computing, without the copies.
  };

  // Returns when every device is running.
  BenchRun(const BenchSetup& setup, const BenchJob& job);

  Service& service() { return service_; }

  // Waits for more results, and returns the sample that they reach. Throws if any is missing.
  SampleIndex read();
  std::vector<double> first_result() const { return reader_->values(0, 0); }  // Of the latest.

  // Throws unless the latest results show the tone at its frequency and level.
  void verify() const;

  // Samples between two results that are `duration` or more apart, after a warm-up.
  Rate measure(Seconds duration);

 private:
  const BenchJob job_;
  const bool is_on_gpu_;
  const BenchSignal& signal_;
  std::atomic<Count> pieces_ = 0;
  std::vector<std::jthread> senders_;  // They end when the service has closed their sockets.
  Service service_;
  std::optional<PacketFlood> packets_;
  std::optional<WireReader> reader_;
  SampleIndex next_ = 0;
  Count latest_count_ = 0;
};

// Throws unless the spectrum shows the signal's tone at its frequency and level.
void verify_tone(const BenchJob& job, const BenchSignal& signal, std::span<const double> spectrum);

std::string temporary_path(std::string_view extension);

double median(std::vector<double> values);
std::string percent(double ratio);

}  // namespace spectrad
