// Turns a stream's products, as the user has written them, into the work for each of its rings.
// It needs no device and reads no file, so it can be run again whenever a parameter changes.
#pragma once

#include "pipeline/graph/description.hpp"
#include "pipeline/graph/plan.hpp"
#include "pipeline/graph/stage.hpp"

namespace spectrad {

// One entry of a stream's `products`.
struct Chain {
  std::string name;
  std::string place;                   // Where it is written.
  std::optional<Setting> from;         // The name of the product whose results it takes.
  std::vector<Count> frame;            // With `from`, empty, or one size that counts those results.
  Count overlap = 0;                   // In what the frame counts.
  std::optional<Precision> precision;  // By default single, or that of the product it comes from.
  bool may_fuse = true;
  std::vector<StageUse> stages;
  bool has_outputs = true;
};

struct StreamGraph {
  std::string name;
  InputSignal input;
  std::vector<Chain> chains;
};

// What a stage gives, or what the first stage of a chain is given. `check` prints them.
struct Edge {
  std::string_view stage;  // Empty at the start of a chain.
  std::vector<Axis> channel_axes;
  std::vector<Count> shape;
  bool complex = false;
  std::string unit;
  Timing timing;

  // Where the stage's work is done: the name of a ProductPlan, and its steps among those for each
  // frame. A stage behind the reduction has none of those.
  std::string plan;
  Range steps;
};

struct PlannedProduct {
  // It has no place if it has no outputs and only feeds others within their tasks. Its results
  // then never leave the device.
  std::optional<ProductPlace> place;
  Description description;
  Remarks remarks;
  std::vector<Edge> edges;
};

struct PlannedStream {
  StreamPlan plan;                       // Its rings and tasks have no sizes yet.
  std::vector<PlannedProduct> products;  // One for each chain.
};

// Throws Refusal, with the place of what does not fit.
PlannedStream plan_stream(const StreamGraph& graph);

// The plan of a ring that holds those samples, as yet without products or sizes.
RingPlan plan_ring(const std::string& stream, const InputSignal& samples);

}  // namespace spectrad
