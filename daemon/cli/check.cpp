// `spectrad check`: what a configuration would do, without doing it.
#include <fmt/format.h>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/graph_table.hpp"
#include "daemon/cli/summary.hpp"
#include "daemon/log/log.hpp"
#include "daemon/service/fit.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

// What has to fit the ring at once: the longest frame, a run of blocks, and what outputs hold.
void print_ring(const StreamPlan& stream, const RingPlan& ring) {
  if (ring.products.empty()) return;
  // A derived ring counts results, each of which is one granule.
  const Count unit = ring.feed ? ring.layout.granule_samples() : 1;
  fmt::print(
      "  {}: {}, for a reach of {}, a run of {} in {}{}\n",
      ring.feed ? "derived ring behind " + shown_name(stream.product(*ring.feed).name) : "ring",
      plural(ring.ring_samples() / unit, ring.feed ? "result" : "sample"),
      ring.longest_span() / unit, divide_up(ring.sizes.run_samples(), unit),
      plural(ring.sizes.run_blocks, "block"),
      ring.held_samples > 0 ? fmt::format(", and a hold of {}", ring.held_samples) : "");
}

void print_product(const StreamConfig& stream, const ProductConfig& product) {
  const RingPlan& ring = stream.plan.rings[product.place.ring];
  const ProductPlan& plan = stream.plan.product(product.place);
  Table facts = summarise(product, plan);
  if (!plan.in_slabs()) {
    facts.push_back({"task", fmt::format("up to {} of {}", plural(ring.block_frames(plan), "frame"),
                                         plural(ring.sizes.channels, "channel"))});
  }
  for (const OutputConfig& output : product.outputs) {
    if (const std::string warning = output.target->warning(); !warning.empty())
      log::warning("{}: {}", output.place, warning);
    facts.push_back({"output", output.target->summary()});
  }
  if (product.outputs.empty()) facts.push_back({"output", "none"});
  print_table(facts, "    ");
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
    for (const RingPlan& ring : stream.plan.rings) print_ring(stream.plan, ring);
    if (!stream.input.origins.empty()) fmt::print("  {}\n", stream.input.origins);
    if (stream.input.forward) fmt::print("  forwarded to {}\n", stream.input.forward->summary());
    for (const std::string& remark : stream.input.source->remarks(stream))
      fmt::print("  {}\n", remark);
    const GraphTables graph(stream.graph, stream.plan, hardware.devices);
    for (std::size_t chain = 0; chain < stream.graph.chains.size(); ++chain) {
      fmt::print("  product {}\n", stream.graph.chains[chain].name);
      const auto product = std::ranges::find(stream.products, chain, &ProductConfig::chain);
      if (product != stream.products.end()) print_product(stream, *product);
      print_table(graph.of_chain(chain), "      ");
    }
  }
}

}  // namespace spectrad
