#include "daemon/io/generator/generator_settings.hpp"

#include <fmt/core.h>

#include <cmath>

#include "config/input_settings.hpp"
#include "daemon/io/playback.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

constexpr std::size_t most_components = 64;
constexpr Count most_generated_samples = Count{1} << 62;

Option amplitude_option() {
  return {"amplitude", value_type::number(), "0.25", "The amplitude, as a share of full scale."};
}

const OptionTable& tone_options() {
  static const OptionTable table{{"frequency", value_type::frequency(), "",
                                  "The absolute frequency, as results have it.", true},
                                 amplitude_option()};
  return table;
}

const OptionTable& chirp_options() {
  using namespace value_type;
  static const OptionTable table{
      {"from", frequency(), "", "The frequency at which each sweep begins.", true},
      {"to", frequency(), "", "The frequency at which each sweep ends.", true},
      {"period", duration(), "", "How long one sweep takes.", true},
      amplitude_option()};
  return table;
}

const OptionTable& generator_options() {
  using namespace value_type;
  static const OptionTable table{
      {"tones", list_of(map_of(tone_options(), "a tone"), "a list of tones"), "", "Steady tones."},
      {"chirps", list_of(map_of(chirp_options(), "a chirp"), "a list of chirps"), "",
       "Tones that sweep over a range again and again."},
      {"noise", number(), "0", "The root mean square of the noise, which differs in each channel."},
      {"seed", integer(0, std::numeric_limits<Count>::max()), "0", "The seed of the noise."},
      {"samples", integer(1, most_generated_samples), "",
       "The signal ends after this many samples."}};
  return table;
}

double as_cycles_per_sample(const Setting& setting, const InputSignal& signal) {
  const double direction = signal.lower_sideband ? -1 : 1;
  const double cycles =
      direction * (as_frequency(setting) - signal.center_frequency) / signal.sample_rate;
  const double lowest = signal.layout.format.complex ? -0.5 : 0;
  if (cycles < lowest || cycles > 0.5) {
    const auto edge = [&](double at) {
      return signal.center_frequency + direction * at * signal.sample_rate;
    };
    setting.expected(fmt::format("within the stream's band, {} to {}",
                                 format_si(edge(lowest), "Hz", 9), format_si(edge(0.5), "Hz", 9)));
  }
  return cycles;
}

std::span<const Setting> components(const Keys& keys, std::string_view key) {
  const Setting* list = keys.find(key);
  if (list == nullptr) return {};
  if (list->items().size() > most_components) {
    list->refuse(fmt::format("there can be at most {} {}", most_components, key));
  }
  return list->items();
}

TestSignal as_test_signal(const Setting& setting, const InputSignal& signal) {
  const Options keys(setting, generator_options());
  TestSignal test;
  for (const Setting& item : components(keys, "tones")) {
    const Options tone(item, tone_options());
    test.tones.push_back({as_cycles_per_sample(tone.require("frequency"), signal),
                          as_positive(tone.value("amplitude"))});
  }
  for (const Setting& item : components(keys, "chirps")) {
    const Options chirp(item, chirp_options());
    const double period = as_duration(chirp.require("period")).count() * signal.sample_rate;
    test.chirps.push_back({as_cycles_per_sample(chirp.require("from"), signal),
                           as_cycles_per_sample(chirp.require("to"), signal),
                           std::llround(std::clamp<double>(period, 1, most_generated_samples)),
                           as_positive(chirp.value("amplitude"))});
  }
  test.noise = as_number(keys.value("noise"));
  if (test.noise < 0) keys.require("noise").expected("0 or more");
  test.seed = keys.integer("seed");
  if (keys.find("samples") != nullptr) test.samples = keys.integer("samples");
  if (test.samples && *test.samples % signal.layout.granule_samples() != 0) {
    keys.require("samples").expected(
        signal.layout.format.is_packed()
            ? fmt::format("a multiple of {}, so that they fill whole bytes",
                          signal.layout.granule_samples())
            : "a multiple of planar");
  }
  test.levels = signal.levels;
  return test;
}

InputConfig read_generator(InputReader& reader) {
  InputConfig input = reader.read_shared_keys(SampleFormat{});
  if (reader.keys().find("realtime") == nullptr)
    input.realtime = input.signal.sample_rate.is_known();
  const auto source = std::make_shared<GeneratorSource>();
  source->signal = as_test_signal(reader.value(), input.signal);
  input.source = source;
  return input;
}

}  // namespace

std::unique_ptr<Input> GeneratorSource::open(const InputContext& context) const {
  return play(context.stream, context.config, context.ring,
              {{make_generator(signal, context.config.signal.layout)}});
}

Kinds generator_transport() {
  const OptionTable options{{"generator", value_type::map_of(generator_options(), "a test signal"),
                             "", "A test signal of tones, chirps and noise.", true},
                            realtime_option()};
  return {.inputs = {{options, read_generator}}};
}

}  // namespace spectrad
