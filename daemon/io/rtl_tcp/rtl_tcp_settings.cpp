#include "daemon/io/rtl_tcp/rtl_tcp_settings.hpp"

#include <fmt/core.h>

#include <cmath>

#include "config/input_settings.hpp"
#include "daemon/io/rtl_tcp/protocol.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

constexpr SampleFormat rtl_format{Scalar::u8, true};

InputConfig read_rtl_tcp(InputReader& reader) {
  InputConfig input = reader.read_shared_keys(rtl_format);
  const InputSignal& signal = input.signal;
  const Options keys = reader.keys();
  if (signal.layout != SampleLayout{rtl_format})
    keys.require("rtl_tcp").refuse("rtl_tcp sends one channel of cu8");
  const auto whole_hertz = [&keys](const char* key, double value) -> std::optional<double> {
    if (keys.find(key) == nullptr) return std::nullopt;
    if (value < 1 || value >= 0x1p32 || value != std::floor(value))
      keys.require(key).expected("a whole number of hertz below 4.29 GHz, for rtl_tcp");
    return value;
  };
  RtlTcpSource source;
  source.address = as_remote_address(reader.value());
  source.frequency = whole_hertz("center_frequency", signal.center_frequency);
  source.sample_rate = whole_hertz("sample_rate", signal.sample_rate);
  if (keys.find("ppm") != nullptr) source.ppm = keys.integer("ppm");
  if (const Setting* settle = keys.find("settle")) {
    source.settle =
        lower_case(settle->text) == "none" ? std::chrono::duration<double>() : as_duration(*settle);
  }
  if (const Setting* gain = keys.find("gain")) {
    source.automatic_gain = lower_case(gain->text) == "auto";
    if (!source.automatic_gain) source.gain = as_decibels(*gain);
    if (std::abs(source.gain.value_or(0)) > 100) gain->expected("auto, or up to 100 dB");
  }
  input.source = std::make_shared<RtlTcpSource>(source);
  // The server sends a buffer at a time, so a hop may wait for one more.
  const Seconds overhead(static_cast<double>(stale_samples(source) + 131072) / signal.sample_rate);
  read_sweep(reader, overhead,
             [source, place = reader.value()](const SweepPlan& plan, InputConfig& swept) mutable {
               if (plan.frequency_of(plan.hops - 1) >= 0x1p32)
                 place.refuse("rtl_tcp cannot tune above 4.29 GHz");
               source.sweep = plan;
               swept.source = std::make_shared<RtlTcpSource>(source);
             });
  return input;
}

}  // namespace

// Samples of the old tuning are still on their way, so a new tuning takes a new connection.
std::string RtlTcpSource::terms() const {
  return fmt::format("rtl_tcp {} {} {} {} {} {} {}", address.text(), frequency.value_or(0),
                     sample_rate.value_or(0), gain.value_or(-1000), automatic_gain, ppm.value_or(0),
                     sweep ? "sweep" : "raw");
}

Kinds rtl_tcp_transport() {
  using namespace value_type;
  const OptionTable options{
      address_option("rtl_tcp", "The address of an rtl_tcp server."),
      {"gain", any_of({choice({"auto"}), number()}, "auto, or a gain in dB"), "",
       "The tuner's gain."},
      {"ppm", integer(-1000, 1000), "",
       "The correction of the dongle's frequency, in parts per million."},
      {"settle", any_of({choice({"none"}), duration()}, "a duration, or none"), "",
       "For how long the samples of each new connection, or hop, are discarded."},
      sweep_option()};
  return {.inputs = {{options, read_rtl_tcp}}};
}

}  // namespace spectrad
