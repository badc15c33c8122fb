// Packs element-wise steps and views into as few passes over memory as they allow.
#pragma once

#include <optional>

#include "pipeline/graph/recipe.hpp"

namespace spectrad {

// With `cut_axis`, the recipe's input is a slab, and its steps leave that axis as it is.
Program build_program(const Recipe& recipe, std::optional<int> cut_axis = std::nullopt);

}  // namespace spectrad
