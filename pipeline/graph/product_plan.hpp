// The checked work of one product: which samples its frames read, and what a device does to them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/graph/detector.hpp"
#include "pipeline/graph/recipe.hpp"
#include "pipeline/graph/reduction.hpp"
#include "pipeline/graph/round.hpp"
#include "pipeline/graph/zoom.hpp"

namespace spectrad {

// The samples that a product's frames cover, counted from the start of a segment.
struct Footprint {
  Count span = 1;
  Count hop = 1;
  Count points = 1;  // The work in a frame, as the size of a transform that would take as long.

  Count origin = 0;  // Of frame 0. The daemon sets it for a product that begins within a segment.

  Count start_of(Count frame) const { return origin + frame * hop; }
  Count end_of(Count frame) const { return start_of(frame) + span; }
  Count frames_within(Count samples) const {
    return samples < end_of(0) ? 0 : (samples - end_of(0)) / hop + 1;
  }

  bool operator==(const Footprint&) const = default;
};

struct ProductPlan {
  std::string name;
  Footprint footprint;
  Precision precision = Precision::single;
  Program per_frame;
  Reduction reduction = Reduction::none;
  Count result_frames = 1;
  // With `align: utc`, the duration of a result. Results then begin at its multiples since each
  // midnight, and `result_frames` is only the number of frames that most of them have.
  std::optional<double> aligned_seconds;
  Program per_result;                    // Empty without a reduction.
  std::vector<Round> rounds;             // In place of `per_frame`, if a frame is cut into slabs.
  std::shared_ptr<const Recipe> recipe;  // Of `per_frame`, if it could be. Workers do not get it.

  bool may_fuse = true;
  std::optional<Zoom> zoom;  // What it makes is the input of `per_frame`.
  std::shared_ptr<const Detector> detector;

  bool reduces() const { return reduction != Reduction::none; }
  bool sums_pairs() const {
    return reduction == Reduction::kurtosis || per_frame.back().complex_output();
  }
  bool in_slabs() const { return !rounds.empty(); }
  bool crosses() const { return spectrad::crosses(per_frame) || spectrad::crosses(per_result); }
  std::vector<const Program*> programs() const;
  bool operator==(const ProductPlan& other) const;

  // What becomes of a task's channels.
  Count sum_channels(Count channels) const { return channels_after(per_frame, channels); }
  Count result_channels(Count channels) const {
    return channels_after(per_result, sum_channels(channels));
  }

  // These are for one channel.
  Count sum_reals() const {
    return reduces() ? per_frame.back().sweep.elements() * (sums_pairs() ? 2 : 1) : 0;
  }
  Count sum_bytes() const { return sum_reals() * Count{sizeof(double)}; }
  Count result_bytes() const;
  Count mark_bytes() const { return detector ? detector->stretches.mark_bytes() : 0; }
  Count zoomed_bytes(Count frames) const;
  Count working_bytes() const;  // The most that a frame, or a slab, takes between two passes.
};

}  // namespace spectrad
