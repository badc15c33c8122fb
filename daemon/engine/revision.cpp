#include "daemon/engine/revision.hpp"

#include <algorithm>
#include <tuple>

namespace spectrad {
namespace {

Count version_of(const RevisionPointer& revision) {
  return revision->version;
}

SampleIndex start_of(const RevisionPointer& revision) {
  return revision->first_sample;
}

}  // namespace

// Products on derived rings change where the product on the input's ring does that they come from.
SampleIndex Revision::first_sample_for(ProductPlace place) const {
  if (cause != Cause::reload) return first_sample;
  while (const std::optional<ProductPlace>& feed = plan.rings[place.ring].feed) place = *feed;
  return first_sample - plan.product(place).footprint.span + 1;
}

void Revision::follow(const Revision& earlier) {
  for (Count ring = 0; ring < std::ssize(products); ++ring) {
    const std::optional<ProductPlace>& feed = plan.rings[ring].feed;
    for (Count index = 0; index < std::ssize(products[ring]); ++index) {
      const ProductPlace place{ring, index};
      Product now = earlier.product(place);
      std::shared_ptr<const Description>& description = products[ring][index].description;
      const bool means_other = description && *description != *now.description;
      if (means_other) now.description = description;
      if (!has_same_work(plan, place, earlier.plan, place)) now.replanned_in = version;
      const bool changes =
          now.replanned_in == version || (feed && product(*feed).changed_in == version);
      if (changes) std::tie(now.changed_in, now.changed_at) = std::tie(version, first_sample);
      if (means_other || (changes && cause != Cause::parameter)) now.restarted_in = version;
      products[ring][index] = std::move(now);
    }
  }
  // An internal product has no description, so it restarts with the rest of its chain.
  for (Count ring = std::ssize(products) - 1; ring > 0; --ring) {
    const ProductPlace feed = plan.rings[ring].feed.value();
    if (!product(feed).description && product({ring, 0}).restarted_in == version)
      products[feed.ring][feed.product].restarted_in = version;
  }
}

Revision first_revision(StreamPlan plan) {
  Revision revision{.plan = std::move(plan)};
  for (const RingPlan& ring : revision.plan.rings)
    revision.products.emplace_back(ring.products.size());
  return revision;
}

bool has_same_work(const StreamPlan& one, ProductPlace place, const StreamPlan& other,
                   ProductPlace other_place) {
  const auto reading = [](const RingPlan& ring) {
    return std::tie(ring.offset, ring.gains, ring.levels);
  };
  return one.product(place) == other.product(other_place) &&
         reading(one.rings[place.ring]) == reading(other.rings[other_place.ring]);
}

std::size_t StreamVersions::index_at(SampleIndex sample) const {
  return std::ranges::upper_bound(revisions.begin() + 1, revisions.end(), sample, {}, start_of) -
         revisions.begin() - 1;
}

RevisionPointer Revisions::after(const Revision& revision) const {
  if (list_.back()->version <= revision.version) return nullptr;
  return *std::ranges::upper_bound(list_, revision.version, {}, version_of);
}

RevisionPointer Revisions::up_to(Count version) const {
  return *std::prev(
      std::ranges::upper_bound(list_.begin() + 1, list_.end(), version, {}, version_of));
}

void Revisions::replace(Count kept, std::span<const RevisionPointer> later) {
  held_at_.reset();
  if (later.empty()) return;
  while (!list_.empty() && list_.back()->version > kept) list_.pop_back();
  for (const RevisionPointer& revision : later)
    known_[revision->version] = list_.emplace_back(revision);
}

}  // namespace spectrad
