#include "daemon/bench/bench.hpp"

#include "daemon/bench/peers.hpp"
#include "daemon/bench/pool.hpp"
#include "daemon/bench/recovery.hpp"
#include "daemon/bench/streams.hpp"
#include "daemon/bench/workloads.hpp"
#include "daemon/cli/summary.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

// Each device by itself, added up. A GPU that is listed twice has still only one link.
double device_ceiling(const Hardware& hardware, Count frame, Seconds duration) {
  std::map<std::string, double> rates;
  for (const DeviceSpec& device : hardware.devices) {
    const Command command =
        device.worker_command({"ceiling", std::to_string(frame), std::to_string(duration.count())});
    rates[device.uuid.empty() ? device.name : device.uuid] =
        static_cast<double>(device.threads) *
        std::stod(output_of(command, to_duration(duration + Seconds(60))));
  }
  double sum = 0;
  for (const auto& [device, rate] : rates) sum += rate;
  return sum;
}

std::vector<std::string> measure_row(const BenchSetup& setup, const BenchJob& job, Count rounds,
                                     Seconds duration) {
  const bool shared = job.feed == Feed::shared_memory;
  const Count connections = job.feed == Feed::striped ? BenchJob::stripes : 1;
  const double sample_bytes = setup.signal(job).layout.bytes_per_sample();
  std::vector<double> rates;  // In bytes.
  std::vector<double> ceilings;
  std::vector<double> ratios;
  for (Count round = 0; round < rounds; ++round) {
    ceilings.push_back(2 * (shared ? device_ceiling(setup.hardware, job.frame, duration)
                                   : measure_bare_recv(setup.signal(), BenchSetup::ring_bytes,
                                                       connections, duration)));
    rates.push_back(BenchRun(setup, job).measure(duration).per_second * sample_bytes);
    ratios.push_back(rates.back() / ceilings.back());
  }
  std::string frame = std::to_string(job.frame);
  if (job.overlap > 0) frame += fmt::format(", {}% overlap", 100 * job.overlap / job.frame);
  if (job.decimate > 0) frame += fmt::format(", zoomed by {}", job.decimate);
  if (job.format != BenchJob{}.format) frame += " " + job.format;
  if (job.polyphase) frame += ", 16 taps";
  return {shared ? "shared memory" : plural(connections, "TCP connection"),
          frame,
          format_si(median(rates) / sample_bytes, "S/s"),
          format_si(median(rates), "B/s"),
          !shared ? "bare recv" : (setup.on_gpu() ? "bare H2D" : "FFTW alone"),
          format_si(median(ceilings), "B/s"),
          percent(median(ratios)),
          percent(std::ranges::min(ratios)),
          percent(std::ranges::max(ratios))};
}

void bench_rates(const BenchSetup& setup, Count rounds, Seconds duration) {
  std::vector<BenchJob> jobs{{.frame = 4096}, {.frame = 131072}, {.feed = Feed::tcp}};
  if (setup.on_gpu()) {
    jobs.insert(jobs.begin() + 2, {{.frame = 4096, .overlap = 3072},
                                   {.frame = 131072, .overlap = 98304},
                                   {.frame = 4096, .format = "ri10"},
                                   {.frame = 4096, .format = "ci4"},
                                   {.frame = 16384, .format = "ri8", .polyphase = true},
                                   {.frame = 1024, .decimate = 10},
                                   {.frame = 1024, .averaged_frames = 16, .decimate = 1000}});
    jobs.push_back({.feed = Feed::striped});
  }
  Table table{{"FROM", "FRAME", "RATE", "", "CEILING", "", "RATIO", "LEAST", "MOST"}};
  for (const BenchJob& job : jobs) table.push_back(measure_row(setup, job, rounds, duration));
  fmt::print(
      "\nci8, Hann window, power averaged over {} frames, read over TCP\nMedians of {} of {}\n\n",
      setup.averaged_frames, plural(rounds, "round"), format_duration(duration));
  print_table(table);
}

void bench_sharing(const BenchSetup& setup, Count rounds, Seconds duration) {
  Table table{{"FRAME", "ONE PRODUCT", "FOUR", "RATIO", "LEAST", "MOST"}};
  for (const Count frame : {1024, 4096, 16384}) {
    std::array<std::vector<double>, 2> seconds;
    std::vector<double> ratios;
    for (Count round = 0; round < rounds; ++round) {
      for (const bool has_more : {false, true}) {
        const BenchJob job{.frame = frame, .polyphase = true, .has_more_products = has_more};
        seconds.at(has_more ? 1 : 0)
            .push_back(1e9 / BenchRun(setup, job).measure(duration).per_device_second);
      }
      ratios.push_back(seconds[1].back() / seconds[0].back());
    }
    const auto times = [](double ratio) { return fmt::format("{:.2f}", ratio); };
    table.push_back({std::to_string(frame), format_duration(Seconds(median(seconds[0]))),
                     format_duration(Seconds(median(seconds[1]))), times(median(ratios)),
                     times(std::ranges::min(ratios)), times(std::ranges::max(ratios))});
  }
  fmt::print(
      "\nThe device's computing time for 10^9 samples of ci8, through a filter bank of 16 taps\n"
      "One product is the average power; four are its average, max, min and kurtosis\n\n");
  print_table(table);
}

}  // namespace

void run_benchmarks(const Flags& flags) {
  const Seconds duration = flags.has("duration") ? as_duration(flags.get("duration")) : Seconds(1);
  const Count rounds = flags.has("rounds") ? as_integer(flags.get("rounds"), 1, 100) : 3;
  const Count drills = flags.has("drills") ? as_integer(flags.get("drills"), 0, 1000) : 20;
  const Count edge = flags.has("volume") ? as_integer(flags.get("volume"), 64, 1280) : 1024;
  const Count streams =
      flags.has("streams") ? as_integer(flags.get("streams"), 1, limits::streams) : 256;
  const Words parts{"rates",    "sharing",   "peers",  "streams", "latency",
                    "recovery", "workloads", "volume", "pool"};
  Words only;
  if (flags.has("only")) {
    const Setting chosen = flags.get("only");
    for (const Setting& part : chosen.items()) only.push_back(parts[as_choice(part, parts)]);
  }
  const BenchSetup setup(flags);
  fmt::print("{}\n", summarise(setup.hardware.devices));
  const auto wanted = [&only](std::string_view part, bool by_default) {
    std::fflush(stdout);
    return only.empty() ? by_default : std::ranges::count(only, part) > 0;
  };
  if (flags.has("soak")) return soak(setup, as_duration(flags.get("soak")));

  const bool gpu = setup.on_gpu();
  if (wanted("rates", true)) bench_rates(setup, rounds, duration);
  if (wanted("sharing", gpu)) bench_sharing(setup, rounds, duration);
  if (wanted("peers", gpu)) bench_peers(setup, rounds, duration);
  if (wanted("streams", gpu)) bench_streams(setup, streams, 5 * duration);
  if (wanted("latency", gpu)) bench_latency(setup, 5 * duration);
  if (wanted("recovery", true) && drills > 0) bench_recovery(setup, drills);
  if (wanted("workloads", gpu)) bench_workloads(setup, rounds, duration);
  if (wanted("pool", false)) bench_pool(setup, rounds, duration);
  if (!wanted("volume", gpu)) return;
  try {
    bench_volume(setup, edge, rounds, duration);
  } catch (const Refusal& refusal) {
    if (!only.empty()) throw;
    fmt::print("\nThe volume was left out: {}; --volume gives a smaller one\n", refusal.what());
  }
}

}  // namespace spectrad
