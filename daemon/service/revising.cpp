#include "daemon/service/revising.hpp"

#include <algorithm>

#include "config/tuning.hpp"
#include "daemon/engine/memory_budget.hpp"
#include "pipeline/graph/pass_graph.hpp"

namespace spectrad {

Revision revision_as_written(const StreamConfig& stream) {
  Revision revision = first_revision(stream.plan);
  for (const ProductConfig& product : stream.products) {
    revision.products[product.place.ring][product.place.product].description =
        std::make_shared<Description>(product.description);
  }
  Parameters parameters;
  if (stream.input.sender_tunes) parameters.tuning = tuning_of(stream.input.signal);
  revision.parameters = std::make_shared<Parameters>(std::move(parameters));
  return revision;
}

Revision plan_revision(const StreamConfig& stream, const Hardware& hardware,
                       Parameters parameters) {
  PlannedStream planned = plan_with(stream, parameters);
  planned.plan.input().ring_bytes = stream.plan.input().ring_bytes;
  planned.plan.input().held_samples = stream.plan.input().held_samples;
  fit_tasks(planned.plan, hardware);
  if (!has_same_structure(planned.plan, stream.plan)) {
    throw Refusal(
        "that needs other kernels or memory than the workers have, as a table of another shape or "
        "type does; change it in the configuration, and reload");
  }
  Revision revision = first_revision(std::move(planned.plan));
  for (PlannedProduct& product : planned.products) {
    if (!product.place) continue;
    revision.products[product.place->ring][product.place->product].description =
        std::make_shared<Description>(std::move(product.description));
  }
  revision.parameters = std::make_shared<Parameters>(std::move(parameters));
  return revision;
}

bool has_same_structure(const StreamPlan& one, const StreamPlan& other) {
  return std::ranges::equal(one.rings, other.rings, [](const RingPlan& ring, const RingPlan& same) {
    return ring == same || PassGraph(ring).has_structure_of(PassGraph(same));
  });
}

HeldStream::HeldStream(Engine& engine, std::string stream)
    : engine_(engine), stream_(std::move(stream)), versions_(engine.hold(stream_)) {}

HeldStream::~HeldStream() {
  engine_.revise(stream_, kept_, later_);
}

void HeldStream::revise(std::vector<Revision> revisions) {
  Revision& first = revisions.front();
  std::size_t index = versions_.index_at(first.first_sample);
  // Two changes at one sample become one, unless a product has taken up the earlier.
  const Revision& before = *versions_.revisions[index];
  const auto has_reached = [&before](const auto& product) {
    return product.second.frame >= before.version;
  };
  if (index > 0 && before.first_sample == first.first_sample &&
      std::ranges::none_of(versions_.products, has_reached)) {
    first.cause = std::max(first.cause, before.cause);
    --index;
  }

  RevisionPointer earlier = versions_.revisions[index];
  kept_ = earlier->version;
  Count version = versions_.revisions.back()->version;
  for (Revision& revision : revisions) {
    revision.version = ++version;
    revision.follow(*earlier);
    earlier = later_.emplace_back(std::make_shared<Revision>(std::move(revision)));
  }
}

}  // namespace spectrad
