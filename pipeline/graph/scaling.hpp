// The factors by which scipy.signal.welch scales powers.
#pragma once

#include <optional>

#include "pipeline/graph/axes.hpp"
#include "pipeline/graph/recipe.hpp"

namespace spectrad {

// They multiply by `factor` too. None if a window is zero throughout.
std::optional<std::vector<step::Apply>> welch_scaling(const std::vector<AxisState>& axes,
                                                      bool density, double factor);

}  // namespace spectrad
