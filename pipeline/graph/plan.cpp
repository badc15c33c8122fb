#include "pipeline/graph/plan.hpp"

#include <algorithm>

namespace spectrad {

Count RingPlan::longest_span() const {
  Count longest = 1;
  for (const ProductPlan& product : products) longest = std::max(longest, product.footprint.span);
  return longest;
}

std::optional<Count> RingPlan::find(const std::string& product) const {
  const auto found = std::ranges::find(products, product, &ProductPlan::name);
  return found != products.end() ? std::optional(found - products.begin()) : std::nullopt;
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

}  // namespace spectrad
