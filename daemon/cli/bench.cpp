// `spectrad bench`: the daemon's rate from input to reader, beside the ceiling of the same minute.
#include "config/values.hpp"
#include "daemon/cli/bench_recovery.hpp"
#include "daemon/cli/bench_workloads.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/summary.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

// Samples a second between two results that are `duration` or more apart, after a warm-up.
double measure_rate(BenchRun& run, Seconds duration) {
  const auto read_for = [&run](Seconds span) {
    const Instant start = Clock::now();
    SampleIndex end = run.read();
    while (Clock::now() - start < span) end = run.read();
    run.verify();
    return std::pair(end, Clock::now());
  };
  run.read();
  const auto [first, start] = read_for(duration / 4);
  const auto [last, end] = read_for(duration);
  return static_cast<double>(last - first) / Seconds(end - start).count();
}

// Each device by itself, added up. A GPU that is listed twice has still only one link.
double device_ceiling(const Hardware& hardware, Count frame, Seconds duration) {
  std::map<std::string, double> rates;
  for (const DeviceSpec& device : hardware.devices) {
    const Command command =
        device.worker_command({"ceiling", std::to_string(frame), std::to_string(duration.count())});
    rates[device.uuid.empty() ? device.name : device.uuid] =
        std::stod(output_of(command, to_duration(duration + Seconds(60))));
  }
  double sum = 0;
  for (const auto& [device, rate] : rates) sum += rate;
  return sum;
}

std::vector<std::string> measure_row(const BenchSetup& setup, Feed feed, Count frame, Count rounds,
                                     Seconds duration) {
  std::vector<double> rates;
  std::vector<double> ceilings;
  std::vector<double> ratios;
  for (Count round = 0; round < rounds; ++round) {
    ceilings.push_back(feed == Feed::tcp
                           ? measure_bare_recv(setup.signal, BenchSetup::ring_bytes, duration)
                           : device_ceiling(setup.hardware, frame, duration));
    BenchRun run(setup, feed, frame);
    rates.push_back(measure_rate(run, duration));
    ratios.push_back(rates.back() / ceilings.back());
  }
  const auto percent = [](double ratio) { return fmt::format("{:.1f}%", 100 * ratio); };
  const auto in_bytes = [](double rate) {
    return format_si(rate * BenchSignal::sample_bytes, "B/s");
  };
  const bool gpu = setup.hardware.devices.front().kind == DeviceKind::cuda;
  return {feed == Feed::tcp ? "one TCP connection" : "a full ring",
          std::to_string(frame),
          format_si(median(rates), "S/s"),
          in_bytes(median(rates)),
          feed == Feed::tcp ? "bare recv" : (gpu ? "bare H2D" : "FFTW alone"),
          in_bytes(median(ceilings)),
          percent(median(ratios)),
          percent(std::ranges::min(ratios)),
          percent(std::ranges::max(ratios))};
}

void bench_rates(const BenchSetup& setup, Count rounds, Seconds duration) {
  Table table{{"FROM", "FRAME", "RATE", "", "CEILING", "", "RATIO", "LEAST", "MOST"}};
  for (const Feed feed : {Feed::full_ring, Feed::tcp}) {
    for (const Count frame : {4096, 131072})
      table.push_back(measure_row(setup, feed, frame, rounds, duration));
  }
  fmt::print(
      "\nci8, Hann window, power averaged over {} frames, read over TCP\nMedians of {} of {}\n\n",
      setup.averaged_frames, plural(rounds, "round"), format_duration(duration));
  print_table(table);
}

}  // namespace

void bench(const Flags& flags) {
  const Seconds duration = flags.has("duration") ? as_duration(flags.get("duration")) : Seconds(1);
  const Count rounds = flags.has("rounds") ? as_integer(flags.get("rounds"), 1, 100) : 3;
  const Count drills = flags.has("drills") ? as_integer(flags.get("drills"), 0, 1000) : 20;
  const Count edge = flags.has("volume") ? as_integer(flags.get("volume"), 64, 1280) : 1024;
  const Words parts{"rates", "recovery", "workloads", "volume"};
  const std::string_view only = flags.has("only") ? parts[as_choice(flags.get("only"), parts)] : "";
  const BenchSetup setup(flags);
  fmt::print("{}\n", summarise(setup.hardware.devices));
  const auto wanted = [only](std::string_view part, bool by_default) {
    std::fflush(stdout);
    return only.empty() ? by_default : only == part;
  };
  if (flags.has("soak")) return soak(setup, as_duration(flags.get("soak")));

  const bool gpu = setup.hardware.devices.front().kind == DeviceKind::cuda;
  if (wanted("rates", true)) bench_rates(setup, rounds, duration);
  if (wanted("recovery", true) && drills > 0) bench_recovery(setup, drills);
  if (wanted("workloads", gpu)) bench_workloads(setup, rounds, duration);
  if (!wanted("volume", gpu)) return;
  try {
    bench_volume(setup, edge, rounds, duration);
  } catch (const Refusal& refusal) {
    if (!only.empty()) throw;
    fmt::print("\nThe volume was left out: {}; --volume gives a smaller one\n", refusal.what());
  }
}

}  // namespace spectrad
