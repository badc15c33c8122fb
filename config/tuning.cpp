#include "config/tuning.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "pipeline/base/text.hpp"
#include "pipeline/graph/chain.hpp"

namespace spectrad {
namespace {

bool is_tuned_by_its_sender(const StreamConfig& stream) {
  return stream.input.sender_tunes.has_value();
}

void plan_again(StreamConfig& stream, std::vector<std::string>& warnings) {
  RingPlan plan = plan_stream(stream.plan.name, stream.input.signal);
  for (ProductConfig& product : stream.products) {
    PlannedProduct planned = product.planner(stream.input.signal);
    plan.products.push_back(std::move(planned.plan));
    product.description = planned.description;
    for (const std::string& warning : planned.warnings)
      warnings.push_back(product.description.name() + ": " + warning);
  }
  plan.ring_bytes = stream.names_buffer ? stream.plan.input().ring_bytes : default_ring_bytes(plan);
  if (const Count least = least_ring_bytes(plan); plan.ring_bytes < least) {
    throw Refusal(
        fmt::format("{}: its buffer would have to be {}", stream.place, format_bytes(least)));
  }
  stream.plan.input() = std::move(plan);
}

}  // namespace

Tuning tuning_of(const InputSignal& signal) {
  return {signal.sample_rate, signal.center_frequency, signal.lower_sideband};
}

void tune(InputConfig& input, const Tuning& told) {
  const SenderTunes parts = input.sender_tunes.value_or(SenderTunes{});
  if (parts.sample_rate) input.signal.sample_rate = told.sample_rate;
  if (parts.center_frequency) input.signal.center_frequency = told.center_frequency;
  if (parts.sideband) input.signal.lower_sideband = told.lower_sideband;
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
