// The checked work of one product: which samples its frames read, and what a device does to them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/graph/events.hpp"
#include "pipeline/graph/recipe.hpp"
#include "pipeline/graph/reduction.hpp"
#include "pipeline/graph/round.hpp"
#include "pipeline/graph/weights.hpp"

namespace spectrad {

// The samples that a product's frames cover, counted from the start of a segment.
struct Footprint {
  Count span = 1;
  Count hop = 1;
  Count points = 1;  // The work in a frame, as the size of a transform that would take as long.

  Count origin = 0;  // Of frame 0. The daemon sets it for a product that begins within a segment.

  // So many frames are computed together or not at all. They count as ending with the last of them.
  Count group = 1;

  Count reach() const { return span + (group - 1) * hop; }
  Count start_of(Count frame) const { return origin + frame * hop; }
  Count end_of(Count frame) const { return start_of(round_down(frame + group, group) - 1) + span; }
  Count frames_within(Count samples) const {
    return samples < end_of(0) ? 0 : ((samples - end_of(0)) / (hop * group) + 1) * group;
  }

  bool operator==(const Footprint&) const = default;
};

// What a routine leaves beside each result, for the daemon to find events by.
struct Marks {
  Routine routine;
  Count bytes = 0;  // For one channel.

  bool operator==(const Marks&) const = default;
};

// A product's plan does not depend on the other products. pass_graph.hpp finds what they share.
struct ProductPlan {
  std::string name;
  Footprint footprint;
  Precision precision = Precision::single;
  bool may_fuse = true;

  Recipe per_frame;
  Reduction reduction = Reduction::none;
  Count result_frames = 1;
  // With `align: utc`, the duration of a result. Results then begin at its multiples since each
  // midnight, and `result_frames` is only the number of frames that most of them have.
  std::optional<double> aligned_seconds;
  Recipe per_result;  // Its input is the reduction's sums. Unused without a reduction.
  Form result;
  Count integer_bytes = 0;  // If not 0, each real of a result is stored as such an integer.
  std::optional<WeightRecipes> weights;  // If its results have any.

  bool can_be_cut = false;    // Into slabs, if a frame is too large for a device.
  std::vector<Round> rounds;  // If it is, these do the work of both recipes.

  std::optional<Marks> marks;
  std::shared_ptr<const EventRule> event_rule;  // It reads the marks. Workers do not get it.

  bool reduces() const { return reduction != Reduction::none; }
  bool in_slabs() const { return !rounds.empty(); }
  bool has_user_kernel() const;
  // True if the last step for each frame adds to the sums as it goes, and is never written out.
  bool folds_as_it_goes() const;
  // The fewest frames in a batch for which filters give more values than they read again.
  Count efficient_frames() const;
  Count frame_rounds() const;  // The others are those of a result.
  Folding folding() const { return {reduction, weights ? sum_reals() : 0}; }
  // The recipe, if there is one, that gives the weights of the results themselves.
  const std::optional<Recipe>& result_weights() const {
    return reduces() ? weights->per_result : weights->per_frame;
  }
  bool operator==(const ProductPlan& other) const;

  // A task has to take the ring's channels in whole groups of this many.
  Count channel_group() const { return per_frame.input.channels / result.groups; }

  // What becomes of so many of the ring's channels.
  Count sum_channels(Count channels) const {
    return channels * per_result.input.channels / per_frame.input.channels;
  }
  Count result_channels(Count channels) const {
    return channels * result.channels / per_frame.input.channels;
  }

  // These are for one channel.
  Count sum_reals() const { return reduces() ? per_result.input.reals() : 0; }
  Count sum_bytes() const { return sum_reals() * Count{sizeof(double)}; }
  Count result_bytes() const {
    return result.reals() * (integer_bytes > 0 ? integer_bytes : real_bytes(precision));
  }
  Count weight_bytes() const {
    const Count values = integer_bytes > 0 ? result.reals() : result.elements();
    return weights ? values * real_bytes(precision) : 0;
  }
  Count mark_bytes() const { return marks ? marks->bytes : 0; }
  Count working_bytes() const;  // The most that a frame, or a slab, takes between two passes.
};

}  // namespace spectrad
