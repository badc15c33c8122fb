#include "daemon/service/succession.hpp"

#include <algorithm>

#include "config/tuning.hpp"
#include "daemon/service/deployment.hpp"
#include "daemon/service/fit.hpp"
#include "daemon/service/revising.hpp"

namespace spectrad {
namespace {

// True if the sender has been followed to the tuning that the configuration is planned for.
bool has_tuning_of(const StreamConfig& stream, const StreamVersions& versions) {
  return !stream.input.sender_tunes ||
         versions.head().parameters->tuning == tuning_of(stream.input.signal);
}

// A value from `set` gives way if the configuration's own has changed since. One that is still to
// come stays, since it was asked for a later sample than the reload's.
Parameters carried_over(const Parameters& earlier, const StreamConfig& stream,
                        const StreamVersions& versions) {
  Parameters parameters;
  if (stream.input.sender_tunes)
    parameters.tuning =
        has_tuning_of(stream, versions) ? earlier.tuning : tuning_of(stream.input.signal);
  if (stream.input.forward || stream.input.source->is_pooled()) return parameters;
  for (Override each : earlier.overrides) {
    const std::optional<std::string> written = digest_of_written(stream, each.name);
    if (!written || (*written != each.replaced && each.first_sample <= versions.next_sample))
      continue;
    each.replaced = *written;
    parameters.overrides.push_back(std::move(each));
  }
  return parameters;
}

// Throws Refusal if values from `set`, in force or to come, do not fit the configuration.
StreamVersions planned_again(const StreamConfig& stream, const Hardware& hardware,
                             const StreamVersions& earlier) {
  StreamVersions versions{earlier.next_sample};
  const Revision written = revision_as_written(stream);
  for (const RevisionPointer& old : earlier.revisions) {
    Parameters parameters = carried_over(*old->parameters, stream, earlier);
    const bool is_as_written =
        parameters.overrides.empty() && parameters.tuning == written.parameters->tuning;
    Revision revision;
    try {
      revision = is_as_written ? written : plan_revision(stream, hardware, std::move(parameters));
    } catch (const Refusal& refusal) {
      if (old->version < earlier.head().version) continue;
      throw Refusal(fmt::format("{}: a value from spectrad set does not fit it: {}", stream.place,
                                refusal.what()));
    }
    revision.version = old->version;
    revision.first_sample = old->first_sample;
    revision.cause = old->cause;
    if (!versions.revisions.empty()) revision.follow(*versions.revisions.back());
    versions.revisions.push_back(std::make_shared<Revision>(std::move(revision)));
  }
  return versions;
}

StreamVersions as_written(const StreamConfig& stream) {
  return {0, {std::make_shared<Revision>(revision_as_written(stream))}};
}

bool has_same_results(const Revision& one, ProductPlace place, const Revision& other,
                      ProductPlace other_place) {
  const auto& description = one.product(place).description;
  const auto& other_description = other.product(other_place).description;
  return has_same_work(one.plan, place, other.plan, other_place) &&
         (description && other_description ? *description == *other_description
                                           : description == other_description);
}

// A product is kept if it would give the same results from its unfinished one on.
bool is_kept(const StreamVersions& now, ProductPlace place, const StreamVersions& earlier,
             const Kept& kept) {
  const StreamPlan& plan = now.revisions.front()->plan;
  const StreamPlan& old_plan = earlier.revisions.front()->plan;
  const std::string& name = plan.product(place).name;
  const std::optional<ProductPlace> old_place = old_plan.find(name);
  if (!old_place) return false;

  const auto source_of = [](const StreamPlan& stream, ProductPlace product) {
    const std::optional<ProductPlace>& feed = stream.rings[product.ring].feed;
    return feed ? stream.product(*feed).name : "";
  };
  const std::string source = source_of(plan, place);
  if (source != source_of(old_plan, *old_place) || (!source.empty() && !kept.contains(source)))
    return false;

  auto same = now.revisions.begin();
  return std::ranges::all_of(earlier.revisions, [&](const RevisionPointer& old) {
    while ((*same)->version < old->version) ++same;
    if (old->version < earlier.products.at(name).result) return true;
    return (*same)->version == old->version && has_same_results(**same, place, *old, *old_place);
  });
}

StreamSuccession succeed(const StreamConfig& stream, const Hardware& hardware,
                         const StreamVersions& earlier) {
  StreamSuccession succession{planned_again(stream, hardware, earlier)};
  for (Count ring = 0; ring < std::ssize(stream.plan.rings); ++ring) {
    const std::vector<ProductPlan>& products = stream.plan.rings[ring].products;
    for (Count product = 0; product < std::ssize(products); ++product) {
      if (is_kept(succession.versions, {ring, product}, earlier, succession.kept)) {
        succession.kept.insert(products[product].name);
      } else {
        succession.changes_parameters = true;
      }
    }
  }
  // The overrides may have been dropped, or have new digests.
  succession.changes_parameters |= std::ranges::any_of(
      earlier.revisions,
      [](const RevisionPointer& old) { return !old->parameters->overrides.empty(); });
  return succession;
}

bool has_same_outputs(const StreamConfig& wanted, const StreamConfig& before) {
  const auto identity = [](const OutputConfig& output) { return output.target->identity(); };
  return std::ranges::equal(
      wanted.products, before.products, [&](const auto& one, const auto& other) {
        return std::ranges::equal(one.outputs, other.outputs, {}, identity, identity);
      });
}

// Pieces come in any order, so there is no sample at which a product could change among them.
bool changes_pool(const StreamConfig& wanted, const StreamConfig& before) {
  if (!wanted.input.source->is_pooled()) return false;
  const auto is_same = [&](const ProductConfig& one, const ProductConfig& other) {
    return has_same_work(wanted.plan, one.place, before.plan, other.place) &&
           one.description == other.description &&
           one.outputs.front().target->identity() == other.outputs.front().target->identity();
  };
  return !std::ranges::equal(wanted.products, before.products, is_same);
}

bool keeps_input(const StreamConfig& wanted, const Deployment::Stream& before,
                 const StreamPositions& positions) {
  return wanted.input.takes_samples_as(before.config->input) &&
         has_tuning_of(wanted, positions.at(before.name()));
}

// A stream that names no buffer keeps its ring while that is large enough, since another would
// end its segment.
void keep_ring_sizes(Config& config, const Deployment& previous, const StreamPositions& positions) {
  for (StreamConfig& wanted : config.streams) {
    const Deployment::Stream* before = previous.find(wanted.plan.name);
    if (before == nullptr || !keeps_input(wanted, *before, positions)) continue;
    RingPlan& ring = wanted.plan.input();
    const Count had = before->config->plan.input().ring_bytes;
    if (!wanted.names_buffer && !before->config->names_buffer &&
        had >= std::min(ring.ring_bytes, 3 * least_ring_bytes(ring))) {
      ring.ring_bytes = had;
    }
  }
}

bool keeps_ring(const StreamConfig& wanted, const Deployment::Stream& before,
                const StreamPositions& positions) {
  return keeps_input(wanted, before, positions) &&
         wanted.plan.input().ring_bytes == before.config->plan.input().ring_bytes &&
         !changes_pool(wanted, *before.config) &&
         (!wanted.input.source->shares_ring() || before.ring->ring.can_serve(wanted.plan.input()));
}

// A new output of a product that changes has to begin where the product does. Only a new group of
// workers gives it that sample.
bool suits_workers_of(const StreamConfig& before, const StreamConfig& wanted,
                      const StreamSuccession& succession) {
  const auto is_kept = [&](const ProductConfig& product) {
    return succession.kept.contains(product.description.product);
  };
  return succession.keeps_ring && wanted.plan.name == before.plan.name &&
         has_same_structure(wanted.plan, before.plan) &&
         (std::ranges::all_of(wanted.products, is_kept) || has_same_outputs(wanted, before));
}

}  // namespace

Succession plan_start(const Config& config, Hardware hardware, const StreamPositions& inherited) {
  Succession succession{std::move(hardware)};
  for (const StreamConfig& stream : config.streams) {
    StreamVersions& versions =
        succession.streams.emplace_back(StreamSuccession{as_written(stream)}).versions;
    const auto earlier = inherited.find(stream.plan.name);
    try {
      if (earlier != inherited.end())
        versions = planned_again(stream, succession.hardware, earlier->second);
    } catch (const Refusal& refusal) {
      log::warning("{}; the stream goes on with the configuration's own values", refusal.what());
    }
  }
  return succession;
}

Succession plan_reload(Config& config, const Deployment& previous,
                       const StreamPositions& positions) {
  keep_ring_sizes(config, previous, positions);
  Succession succession{fit_to_devices(config)};
  succession.keeps_workers =
      succession.hardware == previous.hardware && config.streams.size() == previous.streams.size();
  Count kept_bytes = 0;
  for (const StreamConfig& wanted : config.streams) {
    const Deployment::Stream* before = previous.find(wanted.plan.name);
    StreamSuccession stream =
        before != nullptr ? succeed(wanted, succession.hardware, positions.at(before->name()))
                          : StreamSuccession{as_written(wanted)};
    stream.keeps_ring = before != nullptr && keeps_ring(wanted, *before, positions);
    if (stream.keeps_ring) kept_bytes += wanted.plan.input().ring_bytes;
    succession.keeps_workers =
        succession.keeps_workers &&
        suits_workers_of(*previous.streams[succession.streams.size()].config, wanted, stream);
    succession.streams.push_back(std::move(stream));
  }
  if (!succession.keeps_workers) check_host_memory(config, succession.hardware, kept_bytes);
  return succession;
}

}  // namespace spectrad
