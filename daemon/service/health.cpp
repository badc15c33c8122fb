#include "daemon/service/health.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

constexpr auto flowing_for = 2s;
constexpr auto output_patience = 1s;
constexpr auto device_patience = 2s;

// Long enough for a poller to see that samples were lost.
constexpr auto dropping_for = 15s;

bool within(Instant event, Duration span, Instant now) {
  return event != Instant{} && now - event < span;
}

std::string state_of(const StreamHealth& stream, bool has_device, bool slow_device, Instant now) {
  const InputStatus& input = stream.input;
  if (input.state == InputState::failed) return "failed";
  if (within(input.last_drop, flowing_for, now)) return "dropping";
  if (stream.engine.output_delay > output_patience) return "waiting_for_output";
  const bool arriving = within(input.last_arrival, flowing_for, now);
  if ((!has_device || (slow_device && !arriving)) && stream.engine.ring.fill > 0) {
    return "waiting_for_device";
  }
  if (input.state == InputState::ended) return "ended";
  if (input.state == InputState::connecting) return "connecting";
  return input.state == InputState::connected && arriving ? "flowing" : "idle";
}

void list_problems(const DeviceStatus& device, Health& health) {
  const bool failing =
      device.state == DeviceState::restarting || device.state == DeviceState::quarantined;
  if (failing && device.last_failure) {
    health.problems.push_back(fmt::format("{} is {}: {}", device.name, name_of(device.state),
                                          device.last_failure->reason));
  }
  if (device.unkillable > 0) {
    health.problems.push_back(
        fmt::format("{} has {} that will not die; its driver may need a reset", device.name,
                    plural(device.unkillable, "killed worker")));
  }
}

void list_problems(StreamHealth& stream, Health& health, Instant now) {
  const auto add = [&](const std::string& problem) {
    const std::string text = stream.name + ": " + problem;
    if (std::ranges::count(health.problems, text) == 0) health.problems.push_back(text);
  };
  const InputStatus& input = stream.input;
  if (input.state == InputState::failed) add(input.detail);
  if (!input.problem.empty()) add(input.problem);
  if (within(input.last_drop, dropping_for, now))
    add("samples were dropped, because the ring was full");
  for (const std::string& product : stream.engine.switched_off) {
    add(product + " is switched off, because its work keeps killing workers");
  }
  if (stream.engine.switched_off.empty() &&
      within(stream.engine.tally.last_failure, dropping_for, now))
    add("samples became a gap, because their work could not be done");
  // A source that is being held back is not silent.
  const Duration silence = std::min(health.uptime, now - input.last_arrival);
  stream.silent =
      stream.idle_timeout && silence > *stream.idle_timeout && !stream.state.starts_with("waiting");
  if (stream.silent) add("no samples for " + format_duration(silence));
  for (const OutputHealth& output : stream.outputs) {
    if (!output.status.problem.empty()) add(output.status.problem);
  }
}

}  // namespace

std::string_view name_of(DeviceState state) {
  return device_states.at(static_cast<std::size_t>(state));
}

std::string summarise(const Health& health) {
  std::vector<std::string> notes = health.problems;
  if (notes.empty()) {
    notes.push_back(
        fmt::format("{} of {} running, {} of {} flowing",
                    std::ranges::count(health.devices, DeviceState::running, &DeviceStatus::state),
                    plural(std::ssize(health.devices), "device"),
                    std::ranges::count(health.streams, "flowing", &StreamHealth::state),
                    plural(std::ssize(health.streams), "stream")));
  }
  if (!health.reloads.refusal.empty())
    notes.push_back("the last reload was refused: " + health.reloads.refusal);
  return fmt::format("{}: {}", health.status, fmt::join(notes, "; "));
}

void judge(Health& health, Instant now) {
  const auto any_is = [&](DeviceState state) {
    return std::ranges::count(health.devices, state, &DeviceStatus::state) > 0;
  };
  for (const DeviceStatus& device : health.devices) list_problems(device, health);
  const bool slow_device = std::ranges::any_of(
      health.devices, [](const DeviceStatus& device) { return device.busy_for > device_patience; });
  for (StreamHealth& stream : health.streams) {
    stream.state = state_of(stream, any_is(DeviceState::running), slow_device, now);
    list_problems(stream, health, now);
  }
  if (any_is(DeviceState::running)) {
    health.status = health.problems.empty() ? "ok" : "degraded";
  } else {
    health.status = any_is(DeviceState::starting) ? "starting" : "down";
  }
}

}  // namespace spectrad
