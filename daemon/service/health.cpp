#include "daemon/service/health.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

constexpr auto flowing_for = 2s;
constexpr auto output_patience = 1s;
constexpr auto device_patience = 2s;

// A stream that has waited for so long, or is so far behind, is a problem.
constexpr auto standing_patience = 3s;
constexpr auto lag_patience = 5s;

// Long enough for a poller to see that samples were lost.
constexpr auto dropping_for = 15s;

bool within(Instant event, Duration span, Instant now) {
  return event != Instant{} && now - event < span;
}

std::string state_of(const StreamHealth& stream, bool has_device, bool slow_device, Instant now) {
  const InputStatus& input = stream.input;
  if (input.state == InputState::failed) return "failed";
  const Losses& losses = stream.engine.losses;
  if (within(std::max(losses.ring_full.last, losses.discarded.last), flowing_for, now))
    return "dropping";
  if (stream.engine.output_delay > output_patience) return "waiting_for_output";
  const bool arriving = within(input.last_arrival, flowing_for, now);
  if ((!has_device || (slow_device && !arriving)) && stream.engine.ring.fill > 0) {
    return "waiting_for_device";
  }
  if (input.state == InputState::ended && stream.engine.lag <= lag_patience) return "ended";
  if (stream.lag() > lag_patience) return "behind";
  if (input.state == InputState::connecting) return "connecting";
  return input.state == InputState::connected && arriving ? "flowing" : "idle";
}

std::string why_held_up(const StreamHealth& stream) {
  const auto output =
      std::ranges::find_if(stream.outputs, [](const auto& one) { return one.status.holds_up; });
  if (output == stream.outputs.end()) {
    if (stream.state == "waiting_for_output") return "an output does not take its results";
    return stream.input.lag > stream.engine.lag ? "its input cannot be played at its sample_rate"
                                                : "the devices do not keep up with it";
  }
  const std::string name =
      fmt::format("the output {} {} of {}", output->kind, output->location, output->product);
  if (output->recipient == Recipient::disk) return name + " waits for its disk";
  if (output->recipient == Recipient::broker) return name + " waits for its broker";
  if (output->status.readers == 0) return name + " has when_slow: wait, and no reader";
  return name +
         " has when_slow: wait, and its reader does not keep up; a program that sends and reads "
         "has to read while it sends";
}

// Empty if it keeps up.
std::string describe_delay(const StreamHealth& stream) {
  const auto roughly = [](Duration time) {
    return format_duration(std::chrono::floor<std::chrono::seconds>(time));
  };
  if (stream.engine.output_delay > standing_patience) {
    return fmt::format("its results have waited for {}, because {}",
                       roughly(stream.engine.output_delay), why_held_up(stream));
  }
  if (stream.lag() <= lag_patience || stream.state == "ended") return {};
  return fmt::format("it is {} behind, because {}", roughly(stream.lag()), why_held_up(stream));
}

// A GPU at its power cap is only busy, and one without readings works as well as ever.
void list_problems(const std::string& name, const GpuHealth& gpu, Health& health) {
  if (!gpu.need.empty()) {
    health.problems.push_back(
        fmt::format("{} is quarantined: it needs a {}, since {}", name, gpu.need, gpu.need_reason));
  }
  for (const auto& [cause, holds] : gpu.throttling) {
    if (holds && cause != "power_cap")
      health.problems.push_back(fmt::format("{} is slowed down: {}", name, cause));
  }
}

void list_problems(const DeviceStatus& device, Health& health) {
  if (device.state == DeviceState::drained) health.problems.push_back(device.name + " is drained");
  const bool failing =
      device.state == DeviceState::restarting || device.state == DeviceState::quarantined;
  if (failing && device.last_failure && device.absence == Absence::none) {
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
  const Losses& losses = stream.engine.losses;
  if (within(losses.ring_full.last, dropping_for, now))
    add("samples were dropped, because the ring was full");
  if (within(std::max(losses.sender.last, losses.reported.last), dropping_for, now))
    add("samples were lost at the sender, or on their way");
  if (within(losses.dropped_packets.last, dropping_for, now))
    add("the kernel dropped packets, because a socket's buffer was full");
  for (const Losses::Complaint* complaint : {&losses.discarded, &losses.passed_over}) {
    if (within(complaint->last, dropping_for, now)) add(complaint->reason);
  }
  if (const std::string delay = describe_delay(stream); !delay.empty()) add(delay);
  for (const std::string& product : stream.engine.switched_off) {
    add(product + " is switched off, because its work keeps killing workers");
  }
  if (stream.engine.switched_off.empty() &&
      within(stream.engine.tally.last_failure, dropping_for, now))
    add("samples became a gap, because their work could not be done");
  for (const auto& [product, last] : stream.engine.tally.last_unmodelled) {
    if (within(last, dropping_for, now))
      add(product + " has values that are NaN, " + why_unmodelled);
  }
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

void WaitingTimes::update(Health& health) {
  const Seconds passed = health.uptime - std::exchange(last_uptime_, health.uptime);
  for (StreamHealth& stream : health.streams) {
    if (stream.state.starts_with("waiting") || stream.state == "behind")
      totals_[stream.name] += passed;
    if (const auto total = totals_.find(stream.name); total != totals_.end())
      stream.waited = total->second;
  }
}

void judge(Health& health, Instant now) {
  const auto any_is = [&](DeviceState state) {
    return std::ranges::count(health.devices, state, &DeviceStatus::state) > 0;
  };
  for (const DeviceStatus& device : health.devices) list_problems(device, health);
  for (const auto& [name, gpu] : health.gpus) list_problems(name, gpu, health);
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
