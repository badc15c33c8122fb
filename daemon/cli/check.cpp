// `spectrad check`: what a configuration would do, without doing it.
#include <fmt/format.h>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/summary.hpp"
#include "daemon/log/log.hpp"
#include "daemon/service/fit.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {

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
    if (stream.input.forward) fmt::print("  forwarded to {}\n", stream.input.forward->summary());
    for (const std::string& remark : stream.input.source->remarks(stream))
      fmt::print("  {}\n", remark);
    for (const ProductConfig& product : stream.products) {
      const RingPlan& ring = stream.plan.rings[product.place.ring];
      const ProductPlan& plan = stream.plan.product(product.place);
      Table facts = summarise(product.description, plan);
      if (!plan.in_slabs()) {
        facts.push_back(
            {"task", fmt::format("up to {} of {}", plural(ring.block_frames(plan), "frame"),
                                 plural(ring.sizes.channels, "channel"))});
      }
      for (const OutputConfig& output : product.outputs) {
        if (const std::string warning = output.target->warning(); !warning.empty())
          log::warning("{}: {}", output.place, warning);
        facts.push_back({"output", output.target->summary()});
      }
      if (product.outputs.empty()) facts.push_back({"output", "none"});
      fmt::print("  product {}\n", product.description.product);
      print_table(facts, "    ");
    }
  }
}

}  // namespace spectrad
