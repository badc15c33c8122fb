#include "daemon/bench/bursts.hpp"

#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "daemon/cli/program.hpp"
#include "daemon/cli/table.hpp"
#include "daemon/engine/memory_budget.hpp"
#include "daemon/io/transports.hpp"
#include "pipeline/base/parallel.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/link/plan_codec.hpp"

namespace spectrad {
namespace {

// Spectra of 8 bits from 1216 down to 704 MHz.
struct SearchBand {
  static constexpr Count bins = 4096;
  static constexpr double top = 1216e6;
  static constexpr double bin_width = -125e3;
  static constexpr double spectrum_seconds = 81.92e-6;

  // In spectra behind the top, by TEMPO's constant.
  static double delay(double dm, Count bin) {
    const auto late = [dm](double hertz) { return dm / 2.41e-16 / hertz / hertz; };
    return (late(top + bin_width * static_cast<double>(bin)) - late(top)) / spectrum_seconds;
  }

  static std::vector<std::pair<std::string, std::string>> keys() {
    return {{"format", "ru8"},
            {"bins", std::to_string(bins)},
            {"bin_width", fmt::to_string(bin_width)},
            {"center_frequency", fmt::to_string(top)},
            {"sample_rate", fmt::to_string(1 / spectrum_seconds)}};
  }

  // `at_top` is when it passes the highest frequency.
  static void add_burst(std::span<std::byte> spectra, double dm, Range at_top, int height) {
    for (Count bin = 0; bin < bins; ++bin) {
      const Count late = std::llround(delay(dm, bin));
      for (Count time = std::max<Count>(0, at_top.first + late); time < at_top.end() + late;
           ++time) {
        std::byte& value = spectra[time * bins + bin];
        value = static_cast<std::byte>(std::to_integer<int>(value) + height);
      }
    }
  }
};

Config search_config(const BenchSetup& setup, const std::string& stages,
                     std::optional<Count> ring_bytes) {
  Flags flags = setup.flags;
  for (const auto& [key, value] : SearchBand::keys()) flags.set(key, value);
  flags.set("counts", "true");
  if (ring_bytes) flags.set("buffer", std::to_string(*ring_bytes));
  flags.set("stages", stages);
  const Setting any_port = text_setting("bench", "listen", "0");
  return read_config(flags.configuration("bench", {text_setting("bench", "file", "/dev/zero")},
                                         "trials", {any_port}),
                     {}, all_kinds());
}

std::string search_stages(const BenchSetup& setup, double most_dm) {
  return fmt::format("[dedisperse: {{to: {}}}, pulses: {{snr: 10, widest: {}}}]", most_dm,
                     setup.on_gpu() ? "80ms" : "64");
}

// The trials are one spectrum of sweep apart. The burst lies on one trial's track in the first
// result, and is wide enough for the track to stay within it.
std::vector<double> resident_trials(const BenchSetup& setup, Count rounds, Seconds duration) {
  constexpr Count trials = 2049;
  constexpr Count trial = 1500;
  const double dm_step = 1 / SearchBand::delay(1, SearchBand::bins - 1);
  const Config config =
      search_config(setup, fmt::format("[dedisperse: {{to: {}}}]", (trials - 1) * dm_step),
                    BenchSetup::ring_bytes);
  const RingPlan& plan = config.streams.front().plan.input();
  if (plan.products.empty() ||
      plan.products.front().result_bytes() != trials * Count{sizeof(float)})
    throw std::logic_error("the search has other trials than were meant");
  if (!setup.on_gpu()) return {};

  const SharedMemory memory =
      SharedMemory::create("spectrad-spectra", plan.ring_bytes + trials * Count{sizeof(float)});
  std::ranges::fill(memory.bytes(), std::byte{1});
  SearchBand::add_burst(memory.bytes(), trial * dm_step, {-8, 17}, 2);
  const SharedMemory encoded = encode_plan(plan);
  const Command command =
      setup.hardware.devices.front().worker_command({"resident", std::to_string(duration.count())});
  std::vector<double> speeds(rounds);
  for (double& speed : speeds) {
    const double points =
        std::stod(output_of(command, to_duration(4 * duration + Seconds(120)),
                            {{message::worker_descriptor, encoded.file().get()},
                             {message::worker_descriptor + 1, memory.file().get()}}));
    speed = points / static_cast<double>(plan.products.front().footprint.points) *
            SearchBand::spectrum_seconds;
    const auto* sums = reinterpret_cast<const float*>(memory.data() + plan.ring_bytes);
    if (sums[trial] != 3 * SearchBand::bins || !(sums[0] < 1.1 * SearchBand::bins))
      throw std::runtime_error(
          fmt::format("the trials sum to {} at DM 0 and {} on the burst", sums[0], sums[trial]));
  }
  return speeds;
}

// `spectrad process` on a file of noise with one burst.
class BurstFile {
 public:
  BurstFile(const BenchSetup& setup, double most_dm, Count spectra)
      : setup_(setup), most_dm_(most_dm), spectra_(spectra) {
    std::vector<std::uint64_t> noise(spectra * SearchBand::bins / 8);
    const Count share = 1024 * SearchBand::bins / 8;
    in_parallel(std::ssize(noise) / share, [&](Count index) {
      std::mt19937_64 random(index);
      for (std::uint64_t& eight : std::span(noise).subspan(index * share, share))
        eight = random() & 0x3f3f3f3f3f3f3f3f;
    });
    const std::span bytes = std::as_writable_bytes(std::span(noise));
    SearchBand::add_burst(bytes, burst_dm(), {spectra / 8, 16}, 2);
    std::ofstream(input_, std::ios::binary)
        .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  }
  BurstFile(const BurstFile&) = delete;
  BurstFile& operator=(const BurstFile&) = delete;
  ~BurstFile() {
    ::unlink(input_.c_str());
    ::unlink(output_.c_str());
  }

  // The program's start is taken off, by a shorter run. A file's last sweep is not searched, and so
  // does not count.
  double speed() const {
    const Count more = setup_.on_gpu() ? 2 : 1;
    const Seconds once = time_for(1);
    const double searched =
        static_cast<double>(spectra_) - SearchBand::delay(most_dm_, SearchBand::bins - 1);
    return static_cast<double>(more) * searched * SearchBand::spectrum_seconds /
           (time_for(1 + more) - once).count();
  }

 private:
  double burst_dm() const { return 0.6 * most_dm_; }

  Seconds time_for(Count times) const {
    Command command{{program_beside_this_one("spectrad"), "process", "-q", "-o", output_, "--bare",
                     "--devices", setup_.hardware.devices.front().name, "--stages",
                     search_stages(setup_, most_dm_)}};
    for (auto [key, value] : SearchBand::keys()) {
      std::ranges::replace(key, '_', '-');
      command.arguments.push_back(fmt::format("--{}={}", key, value));
    }
    command.arguments.insert(command.arguments.end(), times, input_);
    const Instant start = Clock::now();
    output_of(command, std::chrono::minutes(10));
    const Seconds taken = Clock::now() - start;

    Count found = 0;
    std::ifstream notes(output_);
    for (std::string line; std::getline(notes, line);) {
      const auto note = nlohmann::json::parse(line);
      if (!note.contains("dm")) continue;
      if (std::abs(note["dm"].get<double>() - burst_dm()) > 0.02 * most_dm_)
        throw std::runtime_error("the search has a false event: " + line);
      ++found;
    }
    if (found != times)
      throw std::runtime_error(fmt::format("the search has found {} of {} bursts", found, times));
    return taken;
  }

  const BenchSetup& setup_;
  const double most_dm_;
  const Count spectra_;
  const std::string input_ = temporary_path("u8");
  const std::string output_ = temporary_path("jsonl");
};

std::vector<std::string> speed_row(const std::string& name, const std::vector<double>& speeds) {
  if (speeds.empty()) return {name, "needs a GPU"};
  const auto times = [](double speed) { return fmt::format("{:.3g}", speed); };
  return {name, times(median(speeds)), times(std::ranges::min(speeds)),
          times(std::ranges::max(speeds))};
}

std::vector<std::string> search_of_file(const BenchSetup& setup, const std::string& name,
                                        double most_dm, Count rounds) {
  Config config = search_config(setup, search_stages(setup, most_dm), std::nullopt);
  config.watchdog.standby = false;
  const Hardware hardware = fit_to_machine(config);
  const Count needed = memory_needs(config.streams.front().plan, hardware).device;
  if (needed > hardware.memory_limit(hardware.devices.front()).value_or(needed))
    return {name, fmt::format("needs {} on the GPU", format_bytes(needed))};
  const BurstFile file(setup, most_dm, setup.on_gpu() ? 1 << 20 : 1 << 13);
  std::vector<double> speeds(rounds);
  for (double& speed : speeds) speed = file.speed();
  return speed_row(name, speeds);
}

}  // namespace

void bench_bursts(const BenchSetup& setup, Count rounds, Seconds duration) {
  Table table{{"SEARCH", "TIMES REAL TIME", "LEAST", "MOST"}};
  if (const std::string name = "2049 trials, data on the GPU"; setup.wants_row(name))
    table.push_back(speed_row(name, resident_trials(setup, rounds, duration)));
  const double most_dm = setup.on_gpu() ? 2000 : 10;
  if (const auto name = fmt::format("DM 0 to {} with pulses, from a file to events", most_dm);
      setup.wants_row(name))
    table.push_back(search_of_file(setup, name, most_dm, rounds));
  fmt::print("\n4096 channels of 8 bits, 704 to 1216 MHz, every 81.92 us; medians of {}\n\n",
             plural(rounds, "round"));
  print_table(table);
}

}  // namespace spectrad
