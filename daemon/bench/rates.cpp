#include "daemon/bench/rates.hpp"

#include "daemon/cli/table.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

struct Ceiling {
  std::string source;  // What the job's samples come from.
  std::string name;
  std::function<double()> measure;  // In bytes a second.
};

Ceiling ceiling_of(const BenchSetup& setup, const BenchJob& job, Seconds duration) {
  if (job.feed == Feed::shared_memory) {
    return {"shared memory", setup.on_gpu() ? "bare H2D" : "FFTW alone",
            [&, duration] { return device_ceiling(setup.hardware, job.frame, duration); }};
  }
  if (job.feed == Feed::packets) {
    return {fmt::format("{} of {} bytes{}", plural(job.sockets, "UDP socket"), job.packet_bytes,
                        job.threads > 1 ? ", " + plural(job.threads, "thread") : ""),
            "bare recvmmsg", [&, duration] {
              return measure_bare_packets(setup.signal(), job.sockets, job.packet_bytes, duration);
            }};
  }
  return {plural(job.sockets, "TCP connection") + (job.uses_sendfile ? ", sendfile" : ""),
          "bare recv", [&, duration] {
            return measure_bare_recv(setup.signal(), job.ring_bytes, job.sockets, job.uses_sendfile,
                                     duration);
          }};
}

std::vector<std::string> measure_row(const BenchSetup& setup, const BenchJob& job, Count rounds,
                                     Seconds duration) {
  const Ceiling ceiling = ceiling_of(setup, job, std::min(duration, Seconds(3)));
  const double sample_bytes = setup.signal(job).layout.bytes_per_sample();
  std::vector<double> rates;  // In bytes.
  std::vector<double> ceilings;
  std::vector<double> ratios;
  for (Count round = 0; round < rounds; ++round) {
    ceilings.push_back(ceiling.measure());
    rates.push_back(BenchRun(setup, job).measure(duration).per_second * sample_bytes);
    ratios.push_back(rates.back() / ceilings.back());
  }
  return {ceiling.source,
          job.name(),
          format_si(median(rates) / sample_bytes, "S/s"),
          format_si(median(rates), "B/s"),
          ceiling.name,
          format_si(median(ceilings), "B/s"),
          percent(median(ratios)),
          percent(std::ranges::min(ratios)),
          percent(std::ranges::max(ratios))};
}

}  // namespace

void bench_jobs(const BenchSetup& setup, const std::vector<BenchJob>& jobs, Count rounds,
                Seconds duration) {
  Table table{{"FROM", "FRAME", "RATE", "", "CEILING", "", "RATIO", "LEAST", "MOST"}};
  for (const BenchJob& job : jobs) {
    const std::string row = ceiling_of(setup, job, duration).source + " " + job.name();
    if (setup.wants_row(row)) table.push_back(measure_row(setup, job, rounds, duration));
  }
  fmt::print("\nci8, {}, read over TCP\nMedians of {} of {}\n\n",
             jobs.front().answer ? "Hann window"
             : jobs.front().is_for_array()
                 ? "no window, long averages"
                 : fmt::format("Hann window, power averaged over {} frames", setup.averaged_frames),
             plural(rounds, "round"), format_duration(duration));
  print_table(table);
}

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
  return 2 * sum;  // The workers count samples of ci8.
}

double bare_copies(const DeviceSpec& gpu, Count in, Count out, Seconds duration) {
  return std::stod(
      output_of(gpu.worker_command({"exchange", std::to_string(in), std::to_string(out),
                                    std::to_string(duration.count())}),
                to_duration(duration + Seconds(60))));
}

void bench_rates(const BenchSetup& setup, Count rounds, Seconds duration) {
  std::vector<BenchJob> jobs{{.frame = 4096}, {.frame = 131072}, {.feed = Feed::tcp}};
  if (setup.on_gpu()) {
    jobs.insert(jobs.begin() + 2, {{.frame = 4096, .overlap = 3072},
                                   {.frame = 131072, .overlap = 98304},
                                   {.frame = 30720, .overlap = 15360},
                                   {.frame = 1 << 22, .ring_bytes = 2 * GiB},
                                   {.frame = 4096, .format = "ri10"},
                                   {.frame = 4096, .format = "ci4"},
                                   {.frame = 16384, .format = "ri8", .polyphase = true},
                                   {.frame = 16384,
                                    .format = "ri8",
                                    .channels = 2,
                                    .polyphase = true,
                                    .ending = BenchEnding::stokes},
                                   {.frame = 1024, .decimate = 10},
                                   {.frame = 1024, .averaged_frames = 16, .decimate = 1000}});
    jobs.push_back({.feed = Feed::striped, .sockets = 8});
    jobs.push_back(
        {.feed = Feed::striped, .sockets = 8, .uses_sendfile = true, .ring_bytes = 512 * MiB});
  }
  bench_jobs(setup, jobs, rounds, duration);
}

void bench_packets(const BenchSetup& setup, Count rounds, Seconds duration) {
  bench_jobs(setup,
             {{.feed = Feed::packets, .packet_bytes = 1440},
              {.feed = Feed::packets, .threads = 3, .packet_bytes = 1440},
              {.feed = Feed::packets},
              {.feed = Feed::packets, .threads = 3}},
             rounds, duration);
}

void bench_striped_packets(const BenchSetup& setup, Count rounds, Seconds duration) {
  bench_jobs(setup, {{.feed = Feed::packets, .sockets = 4}}, rounds, duration);
}

void bench_antennas(const BenchSetup& setup, Count rounds, Seconds duration) {
  std::vector<BenchJob> jobs{{.frame = 256, .channels = 16, .ending = BenchEnding::pairs},
                             {.frame = 256, .channels = 64, .ending = BenchEnding::pairs},
                             {.frame = 256, .channels = 256, .ending = BenchEnding::pairs},
                             {.frame = 16, .channels = 1024, .ending = BenchEnding::pairs_of_bytes},
                             {.frame = 256, .channels = 256, .ending = BenchEnding::beams}};
  if (setup.on_gpu())
    jobs.push_back({.frame = 256, .channels = 256, .ending = BenchEnding::beams, .beams = 128});
  for (BenchJob& job : jobs) {
    if (!setup.on_gpu()) continue;
    // A correlator's sum has up to 128 MiB, and goes home once for each third of the ring.
    const bool is_large = job.ending != BenchEnding::beams && job.channels >= 256;
    job.ring_bytes = is_large ? 8 * GiB : GiB;
    job.averaged_frames = job.ring_bytes / job.frame / job.channels;
  }
  bench_jobs(setup, jobs, rounds, duration);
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

}  // namespace spectrad
