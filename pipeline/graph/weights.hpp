// Weights: how a product goes on when some of its values are missing.
//
// A missing value is a NaN, so every step passes it on without knowing of it. Only sums treat it
// apart: they leave it out. What a sum gives has a weight from 0 to 1, which is the share of its
// terms that were there. From the first such sum on, a second recipe works out the weights, and
// `weights_after` derives its steps from those of the values. So stages need no code for weights.
//
// In a reduction's sums, and in a derived ring, values and weights lie *in pairs*: each channel is
// followed by one with its weights. Those have the values' type, so an imaginary part is 0.
#pragma once

#include "pipeline/graph/recipe.hpp"
#include "pipeline/graph/reduction.hpp"

namespace spectrad {

// Samples of the stream that did not arrive, although their segment goes on.
struct Missing {
  Range samples;
  Range channels;
};

// Each recipe has the same input as the product's recipe of that name, and gives real values of the
// same shape. Without one, every value that is not a NaN has the weight 1.
struct WeightRecipes {
  std::optional<Recipe> per_frame;
  std::optional<Recipe> per_result;

  bool operator==(const WeightRecipes&) const = default;
};

// True if the step is a sum that leaves missing values out.
bool leaves_out_missing(const Step& step);

// Adds to the recipe what the step does to the weights of the values that it is given.
void weights_after(const Step& step, Recipe& weights);

// The steps below take values of that form. Their kernels are in device/weighing.hpp.

// Makes a NaN of every value of a frame that has read a `Missing` sample.
Routine blank_missing(const Form& form, Count span, Count ring_channels);

enum class Substitution : Count {
  zero_for_missing,
  presence,      // 1 for a value that is there, and 0 for one that is missing. It is real.
  whole_weight,  // 1 for a weight that misses it only by rounding.
};
Routine substitute(const Form& form, Substitution substitution);

// Makes the pairs that a reduction folds. With `has_recipe`, it reads `RoutineCall::weights`.
Routine weigh_frames(const Form& form, Reduction reduction, bool has_recipe);

// Makes values of such pairs, once they are folded.
Routine weighted_results(const Form& pairs, Reduction reduction);

Routine values_of_pairs(const Form& pairs);
Recipe weights_of_pairs(const Form& pairs);

// Works in place on finished results and on `RoutineCall::weights`, so that a value is a NaN just
// where its weight is 0. It is no step of a recipe.
Routine settle_weights(const Form& results, bool has_recipe);

// What their kernels are given as `RoutineCall::arguments`.
struct BlankMissing {
  Count span = 1;     // The samples that a frame reads.
  Count fan_out = 1;  // The channels that each of the ring's has become.
};

struct Weighing {
  Count reduction = 0;
  Count has_recipe = 0;
};

}  // namespace spectrad
