// How a stream is cut into pieces that any daemon of a pool can compute by itself.
#pragma once

#include "pipeline/graph/plan.hpp"

namespace spectrad {

// A piece has `own` samples, in which its frames begin, and then the `overhang` that they reach.
struct Cutting {
  Count step = 1;  // Every product's results, and the granules, begin anew after so many samples.
  Count own = 1;
  Count overhang = 0;

  Count samples() const { return own + overhang; }

  bool operator==(const Cutting&) const = default;
};

// A piece leaves when it is full, so this is the delay that it adds.
constexpr double usual_piece_seconds = 0.25;

// Throws Refusal if the products cannot be cut.
Cutting plan_pieces(const RingPlan& plan, double liked_seconds = usual_piece_seconds);

}  // namespace spectrad
