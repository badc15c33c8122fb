// `spectrad check`: what a configuration would do, without doing it.
#include <fmt/format.h>
#include <unistd.h>

#include <cstring>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/summary.hpp"
#include "daemon/log/log.hpp"
#include "daemon/service/fit.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

std::string describe(const FileLimit& limit, const std::string& lead) {
  std::vector<std::string> bounds;
  if (limit.time) bounds.push_back(format_duration(*limit.time));
  if (limit.bytes) bounds.push_back(format_bytes(*limit.bytes));
  if (limit.files) bounds.push_back(plural(*limit.files, "file"));
  return bounds.empty() ? "" : fmt::format("; {} {}", lead, fmt::join(bounds, " or "));
}

std::string describe(const OutputConfig& output) {
  if (const auto* listen = std::get_if<TcpTarget>(&output.target))
    return (listen->connects ? "connect " : "listen ") + listen->address.text();
  if (const auto* zeromq = std::get_if<ZeroMqTarget>(&output.target))
    return fmt::format("zeromq tcp://{}, which {}", zeromq->address.text(),
                       zeromq->pushes ? "pushes" : "publishes");
  if (const auto* nats = std::get_if<NatsTarget>(&output.target))
    return "nats " + nats->store.broker.text();
  const auto& [path, rotate, keep, replace] = std::get<FileTarget>(output.target);
  // Only a warning: the daemon may run as another user, or have its folder made for it.
  if (::access((path.parent_path() / ".").c_str(), W_OK) != 0) {
    log::warning("{}: cannot write {} at present: {}", output.place, path.string(),
                 std::strerror(errno));
  }
  return "file " + path.string() + describe(rotate, "a new one after") +
         describe(keep, "old ones are deleted past");
}

}  // namespace

void check(Config config) {
  const Hardware hardware = fit_to_machine(config);
  for (const std::string& warning : config.warnings) log::warning("{}", warning);
  for (const std::string& obstacle : config.obstacles) log::warning("{}", obstacle);
  for (const StreamConfig& stream : config.streams) {
    for (const RingPlan& ring : stream.plan.rings) try_kernels(ring, hardware);
  }
  fmt::print("devices: {}\n", summarise(hardware.devices));
  for (const StreamConfig& stream : config.streams) {
    const MemoryNeeds needs = memory_needs(stream.plan, hardware);
    fmt::print("\nstream {}: {}\n  memory: {} of ring, {} for results, {} on each device\n",
               stream.plan.name, summarise(stream.input.signal), format_bytes(needs.ring),
               format_bytes(needs.results), format_bytes(needs.device));
    if (!stream.input.origins.empty()) fmt::print("  {}\n", stream.input.origins);
    if (stream.input.forward)
      fmt::print("  forwarded to the pool at {}\n", stream.input.forward->text());
    if (const auto* pool = std::get_if<NatsSource>(&stream.input.source)) {
      fmt::print("  pieces: {} and {} of overhang, {}\n", plural(pool->cutting.own, "sample"),
                 pool->cutting.overhang,
                 format_bytes(stream.plan.input().layout.bytes_of(pool->cutting.samples())));
    }
    for (const ProductConfig& product : stream.products) {
      const RingPlan& ring = stream.plan.rings[product.place.ring];
      const ProductPlan& plan = stream.plan.product(product.place);
      Table facts = summarise(product.description, plan);
      if (!plan.in_slabs()) {
        facts.push_back(
            {"task", fmt::format("up to {} of {}", plural(ring.block_frames(plan), "frame"),
                                 plural(ring.sizes.channels, "channel"))});
      }
      for (const OutputConfig& output : product.outputs)
        facts.push_back({"output", describe(output)});
      if (product.outputs.empty()) facts.push_back({"output", "none"});
      fmt::print("  product {}\n", product.description.product);
      print_table(facts, "    ");
    }
  }
}

}  // namespace spectrad
