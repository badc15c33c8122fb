// `spectrad status`: a daemon's health as tables.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/table.hpp"
#include "daemon/http/http.hpp"
#include "pipeline/base/clock.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using Json = nlohmann::ordered_json;

std::string cell(const Json& object, const char* key) {
  const Json value = object.value(key, Json());
  if (value.is_null()) return "-";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

// An input or an output is named by its kind and its place: "listen 127.0.0.1:7100".
std::string place_of(const Json& endpoint) {
  for (const auto& entry : endpoint.items()) {
    if (entry.key() != "product") return entry.key() + " " + entry.value().get<std::string>();
  }
  return "-";
}

void print_health(const Json& health) {
  fmt::print("{}, up {}\n", printable(cell(health, "status")),
             format_duration(Seconds(health.at("uptime_seconds").get<double>())));
  for (const Json& problem : health.at("problems"))
    fmt::print("  {}\n", printable(problem.get<std::string>()));

  if (const Json reloads = health.value("reloads", Json::object());
      reloads.contains("last_refusal"))
    fmt::print("  the last reload was refused: {}\n", printable(cell(reloads, "last_refusal")));

  Table devices{{"DEVICE", "STATE", "PID", "RESTARTS", "BLOCKS", "MODEL"}};
  for (const Json& device : health.at("devices")) {
    devices.push_back({cell(device, "name"), cell(device, "state"), cell(device, "pid"),
                       cell(device, "restarts"), cell(device, "blocks"), cell(device, "model")});
  }
  for (const Json& device : health.at("devices")) {
    if (!device.contains("last_failure")) continue;
    const Json& failure = device.at("last_failure");
    fmt::print("  {}, {} ago: {}; {} done again\n", printable(cell(device, "name")),
               format_duration(Seconds(failure.at("seconds_ago").get<double>())),
               printable(cell(failure, "reason")), plural(failure.at("blocks_redone"), "block"));
  }
  Table streams{
      {"STREAM", "STATE", "RECEIVED", "DROPPED", "NOT FINITE", "RESULTS", "RING", "INPUT"}};
  Table outputs{{"PRODUCT", "READERS", "LOST", "OUTPUT"}};
  for (const Json& stream : health.at("streams")) {
    streams.push_back({cell(stream, "name"), cell(stream, "state"),
                       cell(stream, "samples_received"), cell(stream, "samples_dropped"),
                       cell(stream, "non_finite_samples"), cell(stream, "results"),
                       fmt::format("{:.0f}%", 100 * stream.at("ring_fill").get<double>()),
                       place_of(stream.at("input"))});
    for (const Json& output : stream.at("outputs")) {
      outputs.push_back({cell(stream, "name") + "/" + cell(output, "product"),
                         cell(output, "readers"), cell(output, "samples_lost"), place_of(output)});
    }
  }
  for (const Table& table : {devices, streams, outputs}) {
    fmt::print("\n");
    print_table(table);
  }
}

}  // namespace

bool status(const Address& address, const std::string& token, bool as_json) try {
  const HttpReply reply = http_get(address, "/healthz", token);
  if (reply.status == 401) {
    throw std::runtime_error(address.text() + (token.empty() ? " needs a token; give --token-file"
                                                             : " says that the token is wrong"));
  }
  const Json health = Json::parse(reply.body);
  if (as_json) {
    fmt::print("{}\n", health.dump(1));
  } else {
    print_health(health);
  }
  return reply.status == 200;
} catch (const Json::exception&) {
  throw std::runtime_error(
      fmt::format("{} does not answer as spectrad's \"http\" address does", address.text()));
}

}  // namespace spectrad
