#include "daemon/bench/channeliser.hpp"

#include <fmt/format.h>

#include <complex>
#include <fstream>
#include <numbers>
#include <numeric>
#include <sstream>

#include "daemon/bench/rates.hpp"
#include "daemon/bench/reader.hpp"
#include "daemon/cli/program.hpp"
#include "daemon/cli/table.hpp"
#include "daemon/formats/npy/npy.hpp"
#include "daemon/io/transports.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

class ChanneliserTrial {
 public:
  static constexpr Count bins = 4096;
  static constexpr Count frame = 2 * bins;

  // Every frame has the same samples, so that the reader can compare all its messages.
  explicit ChanneliserTrial(const BenchSetup& setup)
      : setup_(setup), signal_(setup.signal({.format = "ri10"})) {
    signal_.bytes.resize(round_down(std::ssize(signal_.bytes), frame_bytes()));
    for (Count at = frame_bytes(); at < std::ssize(signal_.bytes); ++at)
      signal_.bytes[at] = signal_.bytes[at - frame_bytes()];
  }

  Count frame_bytes() const { return signal_.layout.bytes_of(frame); }

  double seconds_per_frame(Seconds duration) const {
    const std::string output = temporary_path("sock");
    std::jthread producer;  // It ends when the service has closed its socket.
    Config config = configure(output);
    const Hardware hardware = fit_to_machine(config);
    Service service(config, hardware);
    producer = produce(signal_, start_all_devices(service).streams.front().input_location);
    std::istringstream answer(output_of(
        {{program_beside_this_one("spectrad-bench"), std::string(as_reader), output,
          std::to_string(duration.count()), "1", "2", std::to_string(frame / BenchSignal::period)}},
        to_duration(2 * duration + Seconds(120))));
    double seconds = 0;
    double real = 0;
    double imaginary = 0;
    answer >> seconds >> real >> imaginary;
    const std::complex<double> expected = std::polar(
        level, gain_phase - 2 * std::numbers::pi * BenchSignal::frequency * delay_samples);
    if (!(std::abs(std::complex(real, imaginary) - expected) < 0.02 * level))
      throw std::runtime_error(fmt::format("the channeliser's tone is {}{:+}j", real, imaginary));
    return seconds;
  }

 private:
  static constexpr double sample_rate = 1712e6;
  static constexpr double delay_samples = 1000.25;
  static constexpr double level = 100;  // Of the tone, once it is quantised.
  static constexpr double gain_phase = 1;

  // The sum of the filter's weights, from their formula in the manual.
  static double filter_gain() {
    constexpr Count length = 16 * frame;
    double sum = 0;
    double squares = 0;
    for (Count index = 0; index < length; ++index) {
      const auto at = static_cast<double>(index);
      const double angle = std::numbers::pi * ((at + 0.5) / frame - 8);
      const double weight =
          std::pow(std::sin(std::numbers::pi * at / (length - 1)), 2) * std::sin(angle) / angle;
      sum += weight;
      squares += weight * weight;
    }
    return sum / std::sqrt(squares);
  }

  Config configure(const std::string& output) const {
    const std::string gains = temporary_path("npy");
    const std::shared_ptr<void> remove(nullptr,
                                       [&gains](void* /*none*/) { ::unlink(gains.c_str()); });
    const double tone_gain = BenchSignal::amplitude / 2 * filter_gain();
    const std::vector table(bins, std::complex<float>(std::polar(level / tone_gain, gain_phase)));
    (std::ofstream(gains, std::ios::binary)
     << npy_output().make_encoding({.complex = true, .channels = bins})->head(1))
        .write(reinterpret_cast<const char*>(table.data()), bins * sizeof(table.front()));

    Flags flags = setup_.flags;
    flags.set("devices", setup_.hardware.devices.front().name);
    flags.set("format", "ri10");
    flags.set("sample_rate", fmt::to_string(sample_rate));
    flags.set("buffer",
              std::to_string(round_up(BenchSetup::ring_bytes, std::lcm(ring_step, frame_bytes()))));
    flags.set("frame", std::to_string(frame));
    flags.set(
        "stages",
        fmt::format("[delay: {}, polyphase: 16, fft, slice: [[0, {}]], multiply: '{}', quantize]",
                    delay_samples / sample_rate, bins, gains));
    Config config = read_config(
        flags.configuration(
            "bench", {text_setting("bench", "shared_memory", temporary_path("sock"))}, "voltages",
            {text_setting("bench", "shared_memory", output),
             text_setting("bench", "when_slow", "wait")}),
        {}, all_kinds());
    config.watchdog.standby = false;
    return config;
  }

  const BenchSetup& setup_;
  BenchSignal signal_;
};

}  // namespace

void bench_channeliser(const BenchSetup& setup, Count rounds, Seconds duration) {
  const ChanneliserTrial trial(setup);
  constexpr Count frame = ChanneliserTrial::frame;
  std::vector<double> rates;
  std::vector<double> ceilings;
  std::vector<double> ratios;
  for (Count round = 0; round < rounds; ++round) {
    // FFTW's rate counts bytes of ci8, of which each stands for one real sample.
    ceilings.push_back(setup.on_gpu() ? frame / bare_copies(setup.hardware.devices.front(),
                                                            trial.frame_bytes(), frame, duration)
                                      : device_ceiling(setup.hardware, frame / 2, duration));
    rates.push_back(frame / trial.seconds_per_frame(duration));
    ratios.push_back(rates.back() / ceilings.back());
  }
  fmt::print(
      "\nri10 through a delay, 16 taps, 4096 channels and gains, as 8 bits to a reader in another "
      "process; medians of {} of {}\n\n",
      plural(rounds, "round"), format_duration(duration));
  print_table(
      {{"CHANNELISER", setup.on_gpu() ? "BARE COPIES" : "FFTW ALONE", "RATIO", "LEAST", "MOST"},
       {format_si(median(rates), "S/s"), format_si(median(ceilings), "S/s"),
        percent(median(ratios)), percent(std::ranges::min(ratios)),
        percent(std::ranges::max(ratios))}});
}

}  // namespace spectrad
