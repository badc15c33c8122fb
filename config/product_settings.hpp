// Reads one of a stream's `products`, and plans it.
#pragma once

#include "config/config.hpp"
#include "pipeline/plan/chain.hpp"

namespace spectrad {

struct ProductSettings {
  PlannedProduct planned;
  std::vector<OutputConfig> outputs;
};

ProductSettings read_product(const Setting& entry, const std::string& stream, const Signal& signal,
                             const std::filesystem::path& folder);

}  // namespace spectrad
