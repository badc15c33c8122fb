#include "config/tuning.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/product_settings.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

bool is_tuned_by_its_sender(const StreamConfig& stream) {
  return stream.input.sender_tunes.has_value();
}

void plan_again(StreamConfig& stream, std::vector<std::string>& warnings) {
  const Count named_bytes = stream.plan.input().ring_bytes;
  plan_products(stream);
  warnings.insert(warnings.end(), stream.warnings.begin(), stream.warnings.end());
  RingPlan& plan = stream.plan.input();
  plan.ring_bytes = stream.names_buffer ? named_bytes : default_ring_bytes(plan);
  if (const Count least = least_ring_bytes(plan); plan.ring_bytes < least) {
    throw Refusal(
        fmt::format("{}: its buffer would have to be {}", stream.place, format_bytes(least)));
  }
}

}  // namespace

Tuning tuning_of(const InputSignal& signal) {
  return {signal.sample_rate, signal.center_frequency, signal.lower_sideband,
          signal.layout.format.scalar};
}

void tune(InputConfig& input, const Tuning& told) {
  const SenderTunes parts = input.sender_tunes.value_or(SenderTunes{});
  if (parts.sample_rate) input.signal.sample_rate = told.sample_rate;
  if (parts.center_frequency) input.signal.center_frequency = told.center_frequency;
  if (parts.sideband) input.signal.lower_sideband = told.lower_sideband;
  if (parts.scalar) {
    SampleFormat& format = input.signal.layout.format;
    format.scalar = told.scalar;
    format.big_endian = parts.is_big_endian && format.scalar_bits() != 8;
  }
}

std::string describe(const Tuning& tuning) {
  return fmt::format("{} at {}{}", format_si(tuning.sample_rate, "S/s", 10),
                     format_si(tuning.center_frequency, "Hz", 13),
                     tuning.lower_sideband ? " in the lower sideband" : "");
}

bool has_tuning_senders(const Config& config) {
  return std::ranges::any_of(config.streams, is_tuned_by_its_sender);
}

Config retuned(Config config, const Tunings& tunings) {
  for (StreamConfig& stream : config.streams) {
    const auto told = tunings.find(stream.plan.name);
    if (told == tunings.end() || !is_tuned_by_its_sender(stream)) continue;
    tune(stream.input, told->second);
    plan_again(stream, config.warnings);
  }
  return config;
}

}  // namespace spectrad
