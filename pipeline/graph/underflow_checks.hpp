// Decides in which passes the executor looks for underflow, and below which size.
//
// An overflow stays infinite or NaN, so it can be counted in the result. An underflow leaves a 0
// that looks like silence, so it has to be found in the source of the pass that would cause it.
// Most passes cannot cause one, such as all those behind integer samples at an ordinary scale, and
// these are not checked.
#pragma once

#include "pipeline/graph/pass_graph.hpp"

namespace spectrad {

// Sets the `underflow` of each pass and each product, and `keeps_tiny_powers` of each fusion.
void plan_underflow_checks(PassGraph& graph);

}  // namespace spectrad
