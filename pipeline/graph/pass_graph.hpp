// The passes that a device runs for one ring. Where products begin with the same steps, those steps
// become a branch that runs once, and the rest of each product reads what that branch has written.
//
// It follows from the ring's plan alone. Workers build it to run it, and the daemon to work out the
// memory that they will need, and for `check`.
#pragma once

#include "pipeline/graph/fusion.hpp"
#include "pipeline/graph/plan.hpp"
#include "pipeline/graph/underflow.hpp"

namespace spectrad {

struct PlannedPass : Pass {
  Count index = 0;      // Among all the passes of the graph.
  Underflow underflow;  // What has to be looked for in its source.

  // For a pass with a transform, or a down-converter: how a device may run it and the next passes
  // as one kernel, or else why none can.
  std::optional<Fusion> fusion;
  std::string_view why_not_fused;

  // For a last pass that crosses all channels into sums: a device may do it as matrix products.
  std::optional<Correlation> correlation;

  bool is_fused_on(DeviceKind device) const {
    return fusion && spectrad::why_not_fused(*fusion, device).empty();
  }
};

using Passes = std::vector<PlannedPass>;

struct Branch {
  std::vector<Count> products;  // All that need it.
  Range steps;                  // Of each of those products' steps for each frame.
  Passes passes;
  std::vector<Branch> branches;  // If there are none, it ends its one product's frames.

  bool is_shared() const { return !branches.empty(); }

  // True if it does nothing but fold what the branch before it has written into sums.
  bool only_folds = false;
};

// The passes that belong to one product alone, beside its branch.
struct ProductPasses {
  Passes per_result;
  Passes frame_weights;  // These two are of its `WeightRecipes`.
  Passes result_weights;
  std::optional<Routine> settles_weights;
  Count settling_index = 0;    // Stands for that routine, among the passes.
  std::vector<Passes> rounds;  // In place of a branch, for frames in slabs.
  Count marks_index = 0;       // Stands for the routine of its marks, among the passes.
  Underflow underflow;         // What has to be looked for in its results.
  bool can_overflow = false;
};

struct PassGraph {
  explicit PassGraph(RingPlan its_plan);

  // Calls `visit` with every pass, and with the plan of a product that it belongs to.
  void for_each_pass(
      const std::function<void(const PlannedPass&, const ProductPlan&)>& visit) const;

  // True if the two differ at most in the numbers of their tables and arguments. A worker that has
  // loaded the one can then run the other with the same memory and the same compiled kernels.
  bool has_structure_of(const PassGraph& other) const;

  RingPlan plan;
  DeviceTable gains;   // Of the plan's channels,
  DeviceTable levels;  // and its levels, as devices take them.
  std::vector<Branch> roots;
  std::vector<ProductPasses> products;
  std::vector<Count> root_of;  // For each product, or -1 if its frames are in slabs.
  Count pass_count = 0;
};

}  // namespace spectrad
