#include "daemon/bench/answers.hpp"

#include <fmt/format.h>

#include <fstream>

#include "daemon/bench/rates.hpp"
#include "daemon/cli/table.hpp"
#include "daemon/io/generator/generator.hpp"
#include "daemon/io/transports.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

constexpr Count answer_frame = 1024;
constexpr Count answer_tone_bin = answer_frame / BenchSignal::period;
constexpr double tone_power = BenchSignal::amplitude * BenchSignal::amplitude;

bool is_tone_power(double value) {
  return std::abs(value / tone_power - 1) < 0.05;
}

// The tone lies outside this mask, and the noise far below it.
std::string masked_stages(Count frames) {
  return fmt::format(
      "[window: hann, fft, power: spectrum, max: {}, detect: {{mask: [[-0.4, 0.001], [-0.1, "
      "0.001]]}}]",
      frames);
}

std::vector<BenchJob> answer_jobs(const BenchSetup& setup) {
  using Result = std::span<const double>;
  const Count frames = setup.averaged_frames;
  const Count counted = 64 * frames;
  const auto job = [](std::string name, std::string stages, std::function<bool(Result)> is_right) {
    return BenchJob{.frame = answer_frame,
                    .overlap = answer_frame / 2,
                    .answer = {{std::move(name), std::move(stages), std::move(is_right)}}};
  };
  return {
      job("histogram",
          fmt::format("[window: hann, fft, power: spectrum, db, histogram: {{frames: {}, range: "
                      "[-99.5, 0.5]}}]",
                      counted),
          // The tone is at -6 dB, which is the middle of the level 93.
          [counted](Result counts) {
            return counts[93 * answer_frame + answer_tone_bin] == static_cast<double>(counted);
          }),
      job("bands",
          fmt::format(
              "[window: hann, fft, power: density, average: {}, bands: [[0.12, 0.13], [0.2, 0.3]]]",
              frames),
          [](Result bands) { return is_tone_power(bands[0]) && bands[1] < 0.01; }),
      job("peaks",
          fmt::format("[window: hann, fft, power: spectrum, average: {}, peaks: 8]", frames),
          [](Result peaks) {
            return std::abs(peaks[0] - BenchSignal::frequency) < 0.02 / answer_frame &&
                   is_tone_power(peaks[1]);
          }),
      job("mask", masked_stages(frames),
          [](Result maxima) { return std::abs(maxima[answer_tone_bin] / tone_power - 1) < 0.15; })};
}

std::vector<std::string> many_zooms(const BenchSetup& setup, Count rounds, Seconds duration) {
  constexpr double real_time = 100e6;
  const Count zooms = setup.on_gpu() ? 256 : 2;
  std::vector<double> frequencies(zooms);
  for (Count zoom = 0; zoom < zooms; ++zoom)
    frequencies[zoom] = BenchSignal::frequency - 0.002 * static_cast<double>(zoom);
  const BenchJob job{
      .frame = 256,
      .answer = {{"zooms",
                  fmt::format("[zoom: {{frequency: [{}], decimate: 500}}, window: hann, fft, "
                              "power: spectrum, average: 4]",
                              fmt::join(frequencies, ", ")),
                  [](std::span<const double> spectrum) { return is_tone_power(spectrum[0]); }}}};
  std::vector<double> rates(rounds);
  for (double& rate : rates) rate = BenchRun(setup, job).measure(duration).per_second;
  return {plural(zooms, "zoom") + " by 500", format_si(median(rates), "S/s"),
          fmt::format("{:.2f} times 100 MS/s", median(rates) / real_time)};
}

// Throws unless the pulse, and nothing else, is captured with its own bytes.
std::vector<std::string> rare_pulse(const BenchSetup& setup) {
  const Count samples = setup.on_gpu() ? 100'000'000'000 : 20'000'000;
  const BenchSignal& signal = setup.signal();
  BenchPulse pulse{samples / 2, std::vector<std::byte>(signal.layout.bytes_of(answer_frame))};
  make_generator({.tones = {{-0.25, 0.2}}}, signal.layout)->read(pulse.bytes);
  const std::filesystem::path folder = temporary_path("captures");
  std::filesystem::create_directory(folder);
  const std::shared_ptr<void> remove(
      nullptr, [&folder](void* /*none*/) { std::filesystem::remove_all(folder); });

  Flags flags = setup.flags;
  flags.set("format", "ci8");
  flags.set("buffer", std::to_string(BenchSetup::ring_bytes));
  flags.set("frame", std::to_string(answer_frame));
  flags.set("overlap", "50%");
  flags.set("stages", masked_stages(setup.averaged_frames));
  Config config = read_config(
      flags.configuration(
          "bench", {text_setting("bench", "shared_memory", temporary_path("sock"))}, "watch",
          {text_setting("bench", "capture", folder / "pulse.sigmf-meta"),
           text_setting("bench", "before", "1024"), text_setting("bench", "after", "1024")}),
      {}, all_kinds());
  config.watchdog.standby = false;
  const Hardware hardware = fit_to_machine(config);
  std::jthread producer;  // It ends when the service has closed its socket.
  Service service(config, hardware);
  producer = produce(signal, start_all_devices(service).streams.front().input_location, pulse);
  const Instant start = Clock::now();
  while (service.health().streams.front().engine.ring.delivered < samples) {
    service.engine().throw_if_failed();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  const double rate = static_cast<double>(samples) / Seconds(Clock::now() - start).count();

  std::ifstream file(folder / "pulse.sigmf-data", std::ios::binary);
  const std::string captured(std::istreambuf_iterator<char>(file), {});
  if (captured.find(std::string_view(reinterpret_cast<const char*>(pulse.bytes.data()),
                                     pulse.bytes.size())) == std::string::npos ||
      std::filesystem::exists(folder / "pulse-1.sigmf-data"))
    throw std::runtime_error("the pulse was not captured, or not alone");
  return {fmt::format("one pulse in {:.0e} samples", static_cast<double>(samples)),
          format_si(rate, "S/s"), "caught and captured"};
}

}  // namespace

void bench_answers(const BenchSetup& setup, Count rounds, Seconds duration) {
  bench_jobs(setup, answer_jobs(setup), rounds, duration);
  Table table{{"JOB", "RATE", "OUTCOME"}};
  if (setup.wants_row("zooms")) table.push_back(many_zooms(setup, rounds, duration));
  if (setup.wants_row("pulse")) table.push_back(rare_pulse(setup));
  fmt::print("\n");
  print_table(table);
}

}  // namespace spectrad
