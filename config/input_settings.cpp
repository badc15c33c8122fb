#include "config/input_settings.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

constexpr std::size_t most_components = 64;
constexpr Count most_samples = Count{1} << 62;

Timestamp as_timestamp(const Setting& setting) {
  const std::optional<Timestamp> time = Timestamp::parse(setting.text);
  if (!time) setting.expected("a date and time with its zone, such as 2026-12-25T11:00:00Z");
  return *time;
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
  constexpr double default_amplitude = 0.25;
  const Keys keys(setting, {"tones", "chirps", "noise", "seed", "samples"});
  TestSignal test;
  for (const Setting& item : components(keys, "tones")) {
    const Keys tone(item, {"frequency", "amplitude"});
    test.tones.push_back({as_cycles_per_sample(tone.require("frequency"), signal),
                          tone.read("amplitude", as_positive).value_or(default_amplitude)});
  }
  for (const Setting& item : components(keys, "chirps")) {
    const Keys chirp(item, {"from", "to", "period", "amplitude"});
    const double period = as_duration(chirp.require("period")).count() * signal.sample_rate;
    test.chirps.push_back({as_cycles_per_sample(chirp.require("from"), signal),
                           as_cycles_per_sample(chirp.require("to"), signal),
                           std::llround(std::clamp<double>(period, 1, most_samples)),
                           chirp.read("amplitude", as_positive).value_or(default_amplitude)});
  }
  test.noise = keys.read("noise", as_number).value_or(0);
  if (test.noise < 0) keys.require("noise").expected("0 or more");
  test.seed = keys.read("seed", as_integer, 0, std::numeric_limits<Count>::max()).value_or(0);
  test.samples = keys.read("samples", as_integer, 1, most_samples);
  if (test.samples && *test.samples % signal.layout.granule_samples() != 0) {
    keys.require("samples").expected("a multiple of planar");
  }
  return test;
}

constexpr SampleFormat rtl_format{Scalar::u8, true};

RtlTcpSource read_rtl_tcp(const Keys& keys, const InputSignal& signal) {
  if (signal.layout != SampleLayout{rtl_format})
    keys.require("rtl_tcp").refuse("rtl_tcp sends one channel of cu8");
  const auto whole_hertz = [&keys](const char* key, double value) -> std::optional<double> {
    if (keys.find(key) == nullptr) return std::nullopt;
    if (value < 1 || value >= 0x1p32 || value != std::floor(value))
      keys.require(key).expected("a whole number of hertz below 4.29 GHz, for rtl_tcp");
    return value;
  };
  RtlTcpSource source{as_remote_address(keys.require("rtl_tcp")),
                      whole_hertz("center_frequency", signal.center_frequency),
                      whole_hertz("sample_rate", signal.sample_rate)};
  source.ppm = keys.read("ppm", as_integer, -1000, 1000);
  if (const Setting* settle = keys.find("settle")) {
    source.settle =
        lower_case(settle->text) == "none" ? std::chrono::duration<double>() : as_duration(*settle);
  }
  if (const Setting* gain = keys.find("gain")) {
    source.automatic_gain = lower_case(gain->text) == "auto";
    if (!source.automatic_gain) source.gain = as_decibels(*gain);
    if (std::abs(source.gain.value_or(0)) > 100) gain->expected("auto, or up to 100 dB");
  }
  return source;
}

constexpr SampleFormat widened_format{Scalar::i16, true, true};

std::uint32_t as_stream_id(const Setting& setting) {
  const std::string text = lower_case(setting.text);
  if (!text.starts_with("0x")) return as_integer(setting, 0, 0xffffffff);
  std::uint32_t id = 0;
  const auto [rest, error] = std::from_chars(text.data() + 2, text.data() + text.size(), id, 16);
  if (error != std::errc() || *rest != '\0')
    setting.expected("a number of 32 bits, such as 7 or 0x1F");
  return id;
}

Vita49Source read_vita49(const Keys& keys, const InputSignal& signal) {
  const bool has_format = keys.find("format") != nullptr;
  if (signal.layout.planar > 1)
    keys.require("planar").refuse("channels in VITA 49 packets are interleaved");
  if (signal.counts && !has_format)
    keys.require("counts").refuse("counts needs the format too, for vita49");
  return {as_address(keys.require("vita49")),
          keys.read("stream_id", as_stream_id),
          has_format,
          keys.find("sample_rate") == nullptr,
          keys.find("center_frequency") == nullptr,
          keys.find("sideband") == nullptr,
          keys.read("timestamps", as_flag).value_or(true)};
}

std::string as_endpoint(const Setting& setting) {
  if (setting.text.starts_with("ipc://")) return as_text(setting);
  const Address address = as_zeromq_address(setting);
  if (address.port == 0 || address.host == "0.0.0.0")
    setting.expected("the sender's address, such as tcp://127.0.0.1:5555");
  return "tcp://" + address.text();
}

void only_for(const Keys& keys, std::string_view key, bool applies, std::string_view inputs) {
  if (const Setting* setting = keys.find(key); setting != nullptr && !applies) {
    setting->refuse(fmt::format("{} is only for {}", key, inputs));
  }
}

void refuse_foreign_keys(const Keys& keys, const std::string& kind, bool framed) {
  if (framed && kind != "listen" && kind != "connect") {
    keys.require("protocol").refuse("the framed protocol is only for listen and connect inputs");
  }
  only_for(keys, "hole_timeout", framed || kind == "vita49",
           "inputs with protocol: framed, and vita49");
  only_for(keys, "realtime", kind == "generator" || kind == "file", "file and generator inputs");
  for (const char* key : {"gain", "ppm", "settle"})
    only_for(keys, key, kind == "rtl_tcp", "rtl_tcp inputs");
  for (const char* key : {"start_time", "when_full"})
    only_for(keys, key, kind != "nats", "whoever feeds the pool");
  only_for(keys, "piece", kind == "nats" && keys.find("sample_rate") != nullptr,
           "nats inputs with a sample_rate");
  only_for(keys, "topic", kind == "zeromq", "zeromq inputs");
  for (const char* key : {"stream_id", "timestamps"})
    only_for(keys, key, kind == "vita49", "vita49 inputs");
  only_for(keys, "allow", kind == "listen" || kind == "vita49", "listen inputs, and vita49");
  only_for(keys, "token", kind == "listen" && framed,
           "listen inputs with protocol: framed, since bare samples have no place for one");
  for (const char* key : {"repeat", "iq", "bare", "skip_bytes", "capture"})
    only_for(keys, key, kind == "file", "file inputs");
}

}  // namespace

Keys input_keys(const Setting& input) {
  Words known{"listen", "connect", "file", "generator"};
  for (const std::string_view key : names_of(signal_options())) known.push_back(key);
  known.insert(
      known.end(),
      {"start_time", "protocol",     "buffer",        "when_full", "idle_timeout", "realtime",
       "repeat",     "hole_timeout", "shared_memory", "allow",     "token",        "iq",
       "bare",       "skip_bytes",   "capture",       "rtl_tcp",   "gain",         "ppm",
       "settle",     "zeromq",       "topic",         "vita49",    "stream_id",    "timestamps",
       "nats",       "piece"});
  return {input, known};
}

const Setting& source_of(const Keys& input) {
  return input.one_of({"listen", "connect", "rtl_tcp", "zeromq", "vita49", "nats", "shared_memory",
                       "file", "generator"});
}

InputConfig read_input(const FileFacts& files, const std::filesystem::path& folder) {
  const Keys keys = input_keys(files.input);
  const Setting& source = source_of(keys);
  const bool generated = source.key == "generator";
  InputConfig input{source.place};
  const bool is_rtl = source.key == "rtl_tcp";
  const bool is_vita49 = source.key == "vita49";
  const SampleFormat implied = is_rtl ? rtl_format : is_vita49 ? widened_format : SampleFormat{};
  input.signal =
      read_signal(keys, (generated || is_rtl || is_vita49) && keys.find("format") == nullptr
                            ? implied
                            : as_format(keys.require("format")));
  input.start_time = keys.read("start_time", as_timestamp);
  input.drop_when_full =
      keys.read("when_full", as_choice, Words{"wait", "drop"}).value_or(is_vita49 ? 1 : 0) == 1;
  input.idle_timeout = keys.read("idle_timeout", as_duration);
  input.realtime =
      keys.read("realtime", as_flag).value_or(generated && input.signal.sample_rate.is_known());
  input.framed = keys.read("protocol", as_choice, Words{"raw", "framed"}) == 1;
  input.hole_timeout = keys.read("hole_timeout", as_duration).value_or(input.hole_timeout);
  refuse_foreign_keys(keys, source.key, input.framed);
  input.access = read_access(keys, folder);

  if (source.key == "listen") {
    input.source = ListenSource{as_address(source)};
  } else if (source.key == "connect") {
    input.source = ConnectSource{as_remote_address(source)};
  } else if (is_rtl) {
    input.source = read_rtl_tcp(keys, input.signal);
  } else if (source.key == "nats") {
    input.source = NatsSource{read_broker(source, folder),
                              keys.read("piece", as_duration)
                                  .value_or(std::chrono::duration<double>(usual_piece_seconds))
                                  .count()};
  } else if (is_vita49) {
    input.source = read_vita49(keys, input.signal);
  } else if (source.key == "zeromq") {
    input.source = ZeroMqSource{as_endpoint(source), keys.read("topic", as_text).value_or("")};
  } else if (source.key == "shared_memory") {
    if (input.drop_when_full) {
      keys.require("when_full")
          .refuse(
              "a shared_memory producer sees a full ring itself, and can drop with spectrad_gap");
    }
    input.source = SharedMemorySource{as_path(source, folder)};
  } else if (files.source) {
    input.source = *files.source;
    input.origins = files.origins;
  } else {
    input.source = as_test_signal(source, input.signal);
  }
  return input;
}

}  // namespace spectrad
