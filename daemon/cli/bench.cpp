// `spectrad bench`: the daemon's rate from input to reader, beside the ceiling of the same minute.
#include <cmath>
#include <numeric>

#include "config/values.hpp"
#include "daemon/cli/bench_sources.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/summary.hpp"
#include "daemon/cli/wire_reader.hpp"
#include "daemon/input/playback.hpp"
#include "daemon/service/service.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

constexpr Count ring_bytes = 256 * MiB;

enum class Feed { full_ring, tcp };

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

Address address_in(const std::string& text) {
  return as_address(text_setting("", "", text));
}

// A rate counts only if the spectra are right.
void verify(const std::vector<double>& spectrum) {
  const auto peak = std::ranges::max_element(spectrum);
  const double frequency =
      static_cast<double>(peak - spectrum.begin()) / static_cast<double>(spectrum.size());
  const double error = *peak / (BenchSignal::amplitude * BenchSignal::amplitude) - 1;
  if (frequency != BenchSignal::frequency || !(std::abs(error) < 0.01)) {
    throw std::runtime_error(
        fmt::format("a result is wrong: its peak is {} at {}", *peak, frequency));
  }
}

// Samples a second between two results that are `duration` or more apart, after a warm-up.
double read_rate(WireReader& reader, Seconds duration) {
  const auto next_result = [&reader] {
    const std::optional<WireReader::Message> message = reader.next();
    const auto* data = message ? std::get_if<WireReader::Data>(&*message) : nullptr;
    if (data == nullptr) throw std::runtime_error("the results broke off");
    return data->first_sample + data->count * data->frames * reader.description().hop;
  };
  const auto read_for = [&](Seconds span) {
    const Instant start = Clock::now();
    SampleIndex end = next_result();
    while (Clock::now() - start < span) end = next_result();
    verify(reader.values(0, 0));
    return std::pair(end, Clock::now());
  };
  next_result();
  const auto [first, start] = read_for(duration / 4);
  const auto [last, end] = read_for(duration);
  return static_cast<double>(last - first) / Seconds(end - start).count();
}

class Bench {
 public:
  explicit Bench(Flags flags) : flags_(std::move(flags)) {
    flags_.set_default("duration", "1s");
    flags_.set_default("rounds", "3");
    flags_.set("format", "ci8");
    flags_.set("buffer", std::to_string(ring_bytes));
    flags_.set("frame", "4096");
    duration_ = as_duration(flags_.get("duration"));
    rounds_ = as_integer(flags_.get("rounds"), 1, 100);
    Config config = configure(1);
    hardware_ = fit_to_machine(config);
  }

  void run() {
    const bool gpu = hardware_.devices.front().kind == DeviceKind::cuda;
    // The CPU would take seconds over one result of 1024 long frames.
    const Count frames = gpu ? 1024 : 64;
    fmt::print(
        "{}\nci8, Hann window, power averaged over {} frames, read over TCP; medians of {} of "
        "{}\n\n",
        summarise(hardware_.devices), frames, plural(rounds_, "round"), format_duration(duration_));
    std::fflush(stdout);
    Table table{{"FROM", "FRAME", "RATE", "", "CEILING", "", "RATIO", "LEAST", "MOST"}};
    for (const Feed feed : {Feed::full_ring, Feed::tcp}) {
      for (const Count frame : {4096, 131072}) {
        flags_.set("frame", std::to_string(frame));
        std::vector<double> rates;
        std::vector<double> ceilings;
        std::vector<double> ratios;
        for (Count round = 0; round < rounds_; ++round) {
          ceilings.push_back(feed == Feed::tcp ? measure_bare_recv(signal_, ring_bytes, duration_)
                                               : device_ceiling(frame));
          rates.push_back(measure(feed, frames));
          ratios.push_back(rates.back() / ceilings.back());
        }
        const auto percent = [](double ratio) { return fmt::format("{:.1f}%", 100 * ratio); };
        const auto in_bytes = [](double rate) {
          return format_si(rate * BenchSignal::sample_bytes, "B/s");
        };
        table.push_back({feed == Feed::tcp ? "one TCP connection" : "a full ring",
                         std::to_string(frame), format_si(median(rates), "S/s"),
                         in_bytes(median(rates)),
                         feed == Feed::tcp ? "bare recv" : (gpu ? "bare H2D" : "FFTW alone"),
                         in_bytes(median(ceilings)), percent(median(ratios)),
                         percent(std::ranges::min(ratios)), percent(std::ranges::max(ratios))});
      }
    }
    print_table(table);
  }

 private:
  Config configure(Count frames) {
    flags_.set("stages", fmt::format("[window: hann, fft, power: spectrum, average: {}]", frames));
    const Setting any_port = text_setting("bench", "listen", "0");
    return read_config(flags_.configuration("bench", any_port, "psd",
                                            {any_port, text_setting("bench", "when_slow", "wait")}),
                       {});
  }

  // Each device by itself, added up. A GPU that is listed twice has still only one link.
  double device_ceiling(Count frame) const {
    std::map<std::string, double> rates;
    for (const DeviceSpec& device : hardware_.devices) {
      const Command command = device.worker_command(
          {"ceiling", std::to_string(frame), std::to_string(duration_.count())});
      rates[device.uuid.empty() ? device.name : device.uuid] =
          std::stod(output_of(command, to_duration(duration_) + 60s));
    }
    return std::accumulate(rates.begin(), rates.end(), 0.0,
                           [](double sum, const auto& entry) { return sum + entry.second; });
  }

  double measure(Feed feed, Count frames) {
    Config config = configure(frames);
    fit_tasks(config.streams.front().plan, hardware_);
    Service service(
        config, hardware_,
        [&](const std::string& name, const InputConfig& input, Ring& ring, IoThreads& threads) {
          return feed == Feed::tcp
                     ? make_input(name, input, ring, threads)
                     : play(name, input, ring, {{make_full_ring(signal_, ring_bytes)}});
        });
    service.start();
    Health health = service.health();
    for (; std::ranges::count(health.devices, DeviceState::running, &DeviceStatus::state) <
           std::ssize(health.devices);
         health = service.health()) {
      service.engine().throw_if_failed();
      if (!health.problems.empty()) throw std::runtime_error(health.problems.front());
      std::this_thread::sleep_for(5ms);
    }
    const StreamHealth& stream = health.streams.front();
    WireReader reader(address_in(stream.outputs.front().location));
    const std::jthread sender =
        feed == Feed::tcp ? flood(signal_, address_in(stream.input_location)) : std::jthread();
    return read_rate(reader, duration_);
  }

  Flags flags_;
  Seconds duration_;
  Count rounds_;
  Hardware hardware_;
  BenchSignal signal_;
};

}  // namespace

void bench(const Flags& flags) {
  Bench(flags).run();
}

}  // namespace spectrad
