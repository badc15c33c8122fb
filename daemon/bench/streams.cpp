#include "daemon/bench/streams.hpp"

#include <poll.h>
#include <pthread.h>

#include "config/yaml.hpp"
#include "daemon/cli/table.hpp"
#include "daemon/io/transports.hpp"
#include "daemon/net/client.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

constexpr double radio_rate = 2.4e6;
constexpr auto piece_time = 10ms;
constexpr Count piece_bytes = 48000;
constexpr Count sending_threads = 4;

Config slow_streams(const BenchSetup& setup, Count streams, Count averaged_frames) {
  const Setting stream = read_yaml_text(
      fmt::format(
          "{{input: {{listen: 0, format: ci8, sample_rate: {}, when_full: drop}}, products: {{psd: "
          "{{frame: 4096, "
          "stages: [window: hann, fft, power: spectrum, average: {}], outputs: [listen: 0]}}}}}}",
          radio_rate, averaged_frames),
      "bench", "");
  Setting all = setup.flags.map("streams", {});
  for (Count index = 0; index < streams; ++index)
    all.children.emplace_back(stream).key = fmt::format("s{}", index);
  return read_config(setup.flags.map("bench", {"devices", "cpu_threads"}, {all}), {}, all_kinds());
}

// The streams begin one after another, so that their results do not all fall due together.
void send_in_time(const std::stop_token& stop, const BenchSignal& signal,
                  const std::vector<Client>& clients) {
  const std::span piece = std::span(signal.bytes).first(piece_bytes);
  std::size_t begun = 0;
  for (Instant due = Clock::now(); !stop.stop_requested();
       std::this_thread::sleep_until(due += piece_time)) {
    begun = std::min(begun + 1, clients.size());
    for (const Client& client : std::span(clients).first(begun)) client.send(piece);
  }
}

void read_all(const std::stop_token& stop, const std::vector<Client>& readers) {
  std::vector<pollfd> watched;
  watched.reserve(readers.size());
  for (const Client& reader : readers) watched.push_back({reader.descriptor(), POLLIN});
  for (std::vector<std::byte> unwanted(MiB); !stop.stop_requested();) {
    ::poll(watched.data(), watched.size(), 50);
    for (std::size_t index = 0; index < readers.size(); ++index) {
      if (watched[index].revents != 0) readers[index].receive(unwanted);
    }
  }
}

struct Totals {
  Totals(const Service& service, std::vector<std::jthread>& own_threads) {
    const Health health = service.health();
    cpu = cpu_time(health.devices);
    for (std::jthread& thread : own_threads) {
      if (clockid_t clock = 0; ::pthread_getcpuclockid(thread.native_handle(), &clock) == 0)
        cpu -= time_on(clock);
    }
    for (const DeviceStatus& device : health.devices) tasks += device.blocks;
    for (const StreamHealth& stream : health.streams) {
      samples += stream.engine.ring.samples_received;
      results += stream.engine.tally.results;
      lost += stream.engine.ring.samples_dropped + stream.engine.tally.failed_samples +
              stream.outputs.front().status.samples_lost;
    }
  }

  Instant at = Clock::now();
  Seconds cpu{};
  Count tasks = 0;
  Count samples = 0;
  Count results = 0;
  Count lost = 0;
};

std::vector<std::string> measure_streams(const BenchSetup& setup, Count streams,
                                         Count averaged_frames, Seconds duration) {
  Config config = slow_streams(setup, streams, averaged_frames);
  config.watchdog.standby = false;
  const Hardware hardware = fit_to_machine(config);
  Service service(config, hardware);
  std::vector<std::vector<Client>> senders(sending_threads);
  std::vector<Client> readers;
  for (const StreamHealth& stream : start_all_devices(service).streams) {
    senders[readers.size() % sending_threads].emplace_back(address_in(stream.input_location));
    readers.emplace_back(address_in(stream.outputs.front().location));
  }
  std::vector<std::jthread> threads;
  threads.emplace_back(read_all, std::cref(readers));
  for (const auto& clients : senders)
    threads.emplace_back(send_in_time, std::cref(setup.signal()), std::cref(clients));

  std::this_thread::sleep_for(streams * piece_time / sending_threads + duration / 4);
  const Totals before(service, threads);
  std::this_thread::sleep_for(duration);
  const Totals after(service, threads);
  const double seconds = Seconds(after.at - before.at).count();
  const auto rate = [seconds](Count count) { return static_cast<double>(count) / seconds; };
  return {plural(averaged_frames, "frame"),
          format_si(rate(after.samples - before.samples) / static_cast<double>(streams), "S/s"),
          fmt::format("{:.0f}", rate(after.results - before.results)),
          fmt::format("{:.0f}", rate(after.tasks - before.tasks)),
          std::to_string(after.lost),
          fmt::format("{:.2f}", (after.cpu - before.cpu).count() / seconds)};
}

// All of a result's samples but the last byte are sent, and that byte after a pause.
std::vector<std::string> measure_latency(const BenchSetup& setup, Count averaged_frames,
                                         Seconds duration) {
  const BenchJob job{.feed = Feed::none, .averaged_frames = averaged_frames};
  BenchRun run(setup, job);
  const Client sender(address_in(run.service().health().streams.front().input_location));
  std::vector<std::byte> bytes(averaged_frames * job.frame * 2);
  setup.signal().repeated()(0, bytes);
  std::vector<double> delays;
  for (const Instant start = Clock::now(); Clock::now() - start < duration;) {
    sender.send(std::span(bytes).first(bytes.size() - 1));
    std::this_thread::sleep_for(3ms);
    const Instant sent = Clock::now();
    sender.send(std::span(bytes).last(1));
    run.read();
    delays.push_back(Seconds(Clock::now() - sent).count());
    run.verify();
  }
  std::ranges::sort(delays);
  const auto at = [&delays](std::size_t hundredths) {
    return format_duration(Seconds(delays[divide_up(delays.size() * hundredths, 100) - 1]));
  };
  return {plural(averaged_frames, "frame"), std::to_string(delays.size()), at(50), at(99), at(100)};
}

}  // namespace

void bench_streams(const BenchSetup& setup, Count streams, Seconds duration) {
  Table table{{"AVERAGE", "EACH STREAM", "RESULTS/S", "TASKS/S", "SAMPLES LOST", "CORES"}};
  for (const Count frames : {1024, 8})
    table.push_back(measure_streams(setup, streams, frames, duration));
  fmt::print("\n{} of ci8 at {}, in and out over TCP, frames of 4096, for {}\n\n",
             plural(streams, "stream"), format_si(radio_rate, "S/s"), format_duration(duration));
  print_table(table);
}

void bench_latency(const BenchSetup& setup, Seconds duration) {
  Table table{{"AVERAGE", "RESULTS", "MEDIAN", "P99", "WORST"}};
  for (const Count frames : {1024, 1}) table.push_back(measure_latency(setup, frames, duration));
  fmt::print("\nFrom sending a result's last byte to having read it, over TCP, frames of 4096\n\n");
  print_table(table);
}

}  // namespace spectrad
