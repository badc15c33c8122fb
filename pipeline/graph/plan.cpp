#include "pipeline/graph/plan.hpp"

#include <algorithm>

namespace spectrad {

Count RingPlan::longest_span() const {
  Count longest = 1;
  for (const ProductPlan& product : products)
    longest = std::max(longest, product.footprint.reach());
  return longest;
}

std::optional<Count> RingPlan::find(const std::string& product) const {
  const auto found = std::ranges::find(products, product, &ProductPlan::name);
  return found != products.end() ? std::optional(found - products.begin()) : std::nullopt;
}

// An aligned result can have one frame fewer than most.
Count RingPlan::run_results(const ProductPlan& product) const {
  const Count fewest = product.result_frames - (product.aligned_seconds ? 1 : 0);
  return std::max<Count>(1, run_frames(product) / std::max<Count>(1, fewest));
}

Range RingPlan::task_channels(Count task) const {
  const Count first = task * sizes.channels;
  return {first, std::min(sizes.channels, layout.channels - first)};
}

std::optional<ProductPlace> StreamPlan::find(const std::string& product) const {
  for (Count ring = 0; ring < std::ssize(rings); ++ring) {
    if (const std::optional<Count> index = rings[ring].find(product))
      return ProductPlace{ring, *index};
  }
  return std::nullopt;
}

std::optional<Count> StreamPlan::ring_fed_by(ProductPlace place) const {
  const auto found = std::ranges::find(rings, std::optional(place), &RingPlan::feed);
  return found != rings.end() ? std::optional(found - rings.begin()) : std::nullopt;
}

}  // namespace spectrad
