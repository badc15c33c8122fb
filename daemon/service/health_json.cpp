// The body of /healthz.
#include <cmath>
#include <nlohmann/json.hpp>

#include "daemon/service/health.hpp"

namespace spectrad {
namespace {

using Json = nlohmann::ordered_json;

double rounded(double value) {
  return std::round(value * 1000) / 1000;
}

Json describe(const DeviceStatus& device) {
  Json json{{"name", device.name},
            {"model", device.model},
            {"state", name_of(device.state)},
            {"pid", device.pid != 0 ? Json(device.pid) : Json()},
            {"restarts", device.restarts},
            {"blocks", device.blocks},
            {"blocks_redone", device.blocks_redone},
            {"blocks_repeated", device.blocks_repeated}};
  if (device.standby_pid != 0) json["standby_pid"] = device.standby_pid;
  if (const std::optional<Failure>& failure = device.last_failure) {
    json["last_failure"] = {
        {"reason", failure->reason},
        {"seconds_ago", rounded(Seconds(failure->ago).count())},
        {"blocks_redone", failure->blocks_redone},
        {"recovery_seconds",
         failure->recovery ? Json(rounded(Seconds(*failure->recovery).count())) : Json()}};
  }
  return json;
}

Json describe(const GpuHealth& gpu) {
  Json json = Json::object();
  for (const auto& [key, value] : gpu.readings) json[key] = rounded(value);
  if (!gpu.throttling.empty()) json["throttling"] = Json::array();
  for (const auto& [cause, holds] : gpu.throttling) {
    if (holds) json["throttling"].push_back(cause);
  }
  for (const auto& [xid, count] : gpu.xids) json["xids"][std::to_string(xid)] = count;
  if (!gpu.recovery_action.empty()) json["recovery_action"] = gpu.recovery_action;
  if (!gpu.need.empty()) json["needs"] = gpu.need;
  if (!gpu.error.empty()) json["error"] = gpu.error;
  return json;
}

Json describe(const StreamHealth& stream) {
  Json input{{stream.input_kind, stream.input_location}};
  if (!stream.input.detail.empty()) {
    input[stream.input.state == InputState::connected ? "sender" : "error"] = stream.input.detail;
  }
  Json outputs = Json::array();
  for (const OutputHealth& output : stream.outputs) {
    Json& json =
        outputs.emplace_back(Json{{"product", output.product}, {output.kind, output.location}});
    if (output.recipient == Recipient::readers) json["readers"] = output.status.readers;
    json["samples_lost"] = output.status.samples_lost;
    for (const OutputCount& count : output.status.counts) json[count.name] = count.value;
  }
  const RangeFaults faults = stream.engine.tally.all_range_faults();
  return {{"name", stream.name},
          {"state", stream.state},
          {"samples_received", stream.engine.ring.samples_received},
          {"samples_dropped", stream.engine.ring.samples_dropped},
          {"samples_failed", stream.engine.tally.failed_samples},
          {"bytes_discarded", stream.engine.losses.discarded_bytes},
          {"packets_dropped", stream.engine.losses.dropped_packets.total},
          {"losses_reported", stream.engine.losses.reported.total},
          {"non_finite_samples", stream.engine.tally.non_finite_samples},
          {"overflowed_values", faults.overflows},
          {"underflowed_values", faults.underflows},
          {"negative_values", faults.negatives},
          {"clipped_values", faults.clipped},
          {"unmodelled_values", faults.unmodelled},
          {"results", stream.engine.tally.results},
          {"ring_fill", rounded(stream.engine.ring.fill)},
          {"lag_seconds", rounded(Seconds(stream.lag()).count())},
          {"seconds_waiting", rounded(stream.waited.count())},
          {"input", input},
          {"outputs", outputs}};
}

}  // namespace

std::string to_json(const Health& health) {
  Json json{{"status", health.status},
            {"problems", health.problems},
            {"uptime_seconds", rounded(Seconds(health.uptime).count())},
            {"devices", Json::array()},
            {"streams", Json::array()}};
  json["reloads"] = {{"applied", health.reloads.applied}, {"refused", health.reloads.refused}};
  if (!health.reloads.refusal.empty()) json["reloads"]["last_refusal"] = health.reloads.refusal;
  for (const DeviceStatus& device : health.devices) {
    Json& entry = json["devices"].emplace_back(describe(device));
    if (health.gpus.contains(device.name)) entry["gpu"] = describe(health.gpus.at(device.name));
  }
  for (const StreamHealth& stream : health.streams) json["streams"].push_back(describe(stream));
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace spectrad
