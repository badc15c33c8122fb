// NumPy's rules for slices, shapes, broadcasting and real inverses, as the makings of steps.
#pragma once

#include <optional>

#include "pipeline/graph/recipe.hpp"
#include "pipeline/graph/stage.hpp"
#include "pipeline/graph/zoom.hpp"

namespace spectrad {

step::Apply weigh(int axis, std::vector<double> weights);
step::Apply mix_down(Count bins, const std::optional<Zoom>& zoom);
bool commutes_with_reductions(const Step& step);
Range resolve(const stage::Slice::Bounds& bounds, Count size);

// With its -1 filled in. None if it cannot have so many elements.
std::optional<std::vector<Count>> resolve(const stage::Reshape& reshape, Count elements);

// None unless the table broadcasts to `whole`, which has the channels first.
std::optional<step::Apply> broadcast(const stage::Table& table, const std::vector<Count>& whole);

// For a half spectrum that is padded to `length`: each bin stands in for its mirror image too.
std::vector<double> mirror_weights(Count bins, Count length, double factor);

}  // namespace spectrad
