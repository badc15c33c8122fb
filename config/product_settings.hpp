// Reads one of a stream's `products`, and plans it.
#pragma once

#include "config/input_settings.hpp"
#include "pipeline/graph/chain.hpp"

namespace spectrad {

struct ProductSettings {
  PlannedProduct planned;
  std::vector<OutputConfig> outputs;
  ProductPlanner planner;
};

ProductSettings read_product(const Setting& entry, const std::string& stream,
                             const InputSignal& signal, const InputReader& input,
                             const Kinds& kinds, bool fuses);

// By the key `engine`, which may stand at the top or in a product.
bool may_fuse(const Keys& keys, bool by_default);

}  // namespace spectrad
