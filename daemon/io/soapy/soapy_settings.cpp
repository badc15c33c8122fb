#include "daemon/io/soapy/soapy_settings.hpp"

#include <fmt/format.h>

#include "daemon/io/radio_input.hpp"
#include "daemon/io/soapy/soapy_radio.hpp"
#include "daemon/io/transports.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"
#include "pipeline/link/child_process.hpp"

namespace spectrad {
namespace {

// Until the radio has told its own.
constexpr SampleFormat likeliest_format{Scalar::i16, true};

// For tuning, and for the buffer that is being filled meanwhile.
constexpr Seconds usual_hop_overhead{0.15};

void read_gains(const Setting& gain, SoapySource& source) {
  if (gain.kind != Setting::Kind::map) return source.tuning.read(gain);
  for (const Setting& element : gain.children) source.gains[element.key] = as_decibels(element);
}

InputConfig read_soapy(InputReader& reader) {
  InputConfig input = reader.read_shared_keys(likeliest_format);
  const InputSignal& signal = input.signal;
  const Options keys = reader.keys();
  keys.require("sample_rate");
  if (soapy_name_of(signal.layout.format).empty())
    keys.require("format").expected(
        "ci8, cu8, ci16_le or cf32_le, or left out for the radio's own");
  if (signal.layout.planar > 1) keys.require("planar").refuse("a radio's channels are interleaved");

  SoapySource source;
  source.device = as_text(reader.value());
  source.sample_rate = signal.sample_rate;
  source.channels = signal.layout.channels;
  source.wants_native_format = keys.find("format") == nullptr;
  if (keys.find("sweep") == nullptr) source.tuning.read(keys.require("center_frequency"));
  if (const Setting* gain = keys.find("gain")) read_gains(*gain, source);
  source.antenna = keys.read("antenna", as_text);
  source.bandwidth = keys.read("bandwidth", as_frequency);
  source.ppm = keys.read("ppm", as_number);
  if (const Setting* settings = keys.find("settings")) {
    if (settings->kind != Setting::Kind::map) settings->expected("a map such as {biastee: true}");
    for (const Setting& each : settings->children) source.settings[each.key] = as_text(each);
  }
  if (const Setting settle = keys.value("settle"); lower_case(settle.text) != "none")
    source.settle = as_duration(settle);
  if (source.settle > Seconds(5)) keys.require("settle").expected("up to 5s");

  input.source = std::make_shared<SoapySource>(source);
  if (source.wants_native_format) input.sender_tunes = {.scalar = true, .is_big_endian = false};
  if (keys.find("when_full") == nullptr) input.drop_when_full = true;  // A radio cannot wait.
  read_sweep(reader, source.settle + usual_hop_overhead,
             [source](const SweepPlan& plan, InputConfig& swept) mutable {
               source.sweep = plan;
               swept.source = std::make_shared<SoapySource>(source);
             });
  return input;
}

}  // namespace

std::filesystem::path radio_program() {
  std::filesystem::path path = program_beside_this_one("spectrad-radio");
  if (std::filesystem::exists(path)) return path;
  throw Refusal(fmt::format("radios need {}, which the package spectrad-soapy has", path.native()));
}

std::string soapy_name_of(const SampleFormat& format) {
  const std::map<std::string, std::string> names{
      {"ci8", "CS8"}, {"cu8", "CU8"}, {"ci16_le", "CS16"}, {"cf32_le", "CF32"}};
  const auto found = names.find(format.name());
  return found != names.end() ? found->second : "";
}

std::unique_ptr<Input> SoapySource::open(const InputContext& context) const {
  return read_radio(context, {device, tuning, sweep,
                              [source = *this, format = context.config.signal.layout.format](
                                  const RadioSettings& wanted, std::stop_token stop) {
                                return open_soapy_radio(source, format, wanted, std::move(stop));
                              }});
}

std::map<std::string, std::string> SoapySource::radio_keys() const {
  std::string gain = tuning.has_automatic_gain ? "auto"
                     : tuning.gain             ? fmt::to_string(*tuning.gain)
                                               : "";
  for (const auto& [name, value] : gains) gain += fmt::format("{} {} ", name, value);
  std::map<std::string, std::string> keys{{"gain", gain}};
  if (tuning.frequency) keys["center_frequency"] = fmt::to_string(*tuning.frequency);
  return keys;
}

std::string SoapySource::obstacle() const try {
  radio_program();
  return {};
} catch (const Refusal& refusal) {
  return refusal.what();
}

std::vector<std::string> SoapySource::remarks(const StreamConfig& /*stream*/) const {
  std::vector<std::string> lines;
  if (wants_native_format) lines.emplace_back("the format will be the radio's own");
  if (sweep) lines.push_back(sweep->summary());
  return lines;
}

Kinds soapy_transport() {
  using namespace value_type;
  const OptionTable options{
      {"soapy", text(), "", "The radio, as `spectrad radios` lists it: driver=rtlsdr.", true},
      {"gain",
       any_of({choice({"auto"}), number(), named(number(), "")},
              "auto, a gain in dB, or a map from amplifiers to gains"),
       "", "The tuner's gain."},
      {"antenna", text(), "", "The name of the radio's connector."},
      {"bandwidth", frequency(), "", "The width of its analogue filter."},
      {"ppm", number(), "", "The correction of its frequency, in parts per million."},
      {"settings", named(text(), "a map"), "",
       "The driver's own settings, such as {biastee: true}."},
      {"settle", any_of({choice({"none"}), duration()}, "a duration, or none"), "5ms",
       "For how long samples are discarded after each tuning, beside those in the driver's "
       "buffers."},
      sweep_option()};
  return {.inputs = {{options, read_soapy}}};
}

}  // namespace spectrad
