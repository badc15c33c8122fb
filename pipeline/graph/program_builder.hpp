// Packs element-wise steps and views into as few passes over memory as they allow.
#pragma once

#include <optional>

#include "pipeline/graph/recipe.hpp"

namespace spectrad {

// What the builder has to know of the place where a program will run.
struct ProgramPlace {
  std::optional<int> cut_axis;   // The input is a slab, cut along this axis, which no step changes.
  bool has_dense_input = false;  // It is what another program has written, and not samples or sums.
};

Program build_program(const Recipe& recipe, const ProgramPlace& place = {});

}  // namespace spectrad
