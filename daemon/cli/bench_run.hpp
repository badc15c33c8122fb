// One daemon under `spectrad bench`: fed flat out, and read over TCP with every result checked.
#pragma once

#include "daemon/cli/bench_sources.hpp"
#include "daemon/cli/flags.hpp"
#include "daemon/cli/wire_reader.hpp"
#include "daemon/service/service.hpp"

namespace spectrad {

enum class Feed { full_ring, tcp };

struct BenchSetup {
  static constexpr Count ring_bytes = 256 * MiB;

  // Takes the devices from the flags.
  explicit BenchSetup(Flags its_flags);

  Config configure(Count frame) const;

  Flags flags;
  Count averaged_frames = 1;
  Hardware hardware;
  BenchSignal signal;
};

// Returns when every one is running.
Health start_all_devices(Service& service);

class BenchRun {
 public:
  // Returns when every device is running.
  BenchRun(const BenchSetup& setup, Feed feed, Count frame);

  Service& service() { return service_; }

  // Waits for more results, and returns the sample that they reach. Throws if any is missing.
  SampleIndex read();

  // Throws unless the latest results show the tone at its frequency and level.
  void verify() const;

 private:
  Service service_;
  std::optional<WireReader> reader_;
  std::jthread sender_;
  SampleIndex next_ = 0;
  Count latest_count_ = 0;
};

double median(std::vector<double> values);

}  // namespace spectrad
