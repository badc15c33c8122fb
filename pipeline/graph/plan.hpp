// A stream's checked work, as the dispatcher cuts it and the devices run it. The planner makes it,
// sizing.hpp fits it to the devices, and after that nothing changes it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/graph/product_plan.hpp"
#include "pipeline/graph/sample_format.hpp"
#include "pipeline/graph/sample_rate.hpp"

namespace spectrad {

// Where a product is in its stream's plan.
struct ProductPlace {
  Count ring = 0;
  Count product = 0;

  bool operator==(const ProductPlace&) const = default;
};

// How the samples of a ring are cut into blocks and tasks. sizing.hpp chooses it.
struct TaskSizes {
  Count block_samples = 1;  // The frames of one block end within this many samples.
  Count run_blocks = 1;     // A task has up to so many blocks, which then share their sums.
  Count channels = 1;       // Of one task.
  bool gathered = false;    // A task uploads its own channels' runs, and not whole granules.
  Count input_bytes = 0;    // The most that it uploads for one block.
  Count output_bytes = 0;   // The most that it writes: the size of a region.
  Count reach_bytes = 0;    // The longest stretch of the ring that it touches.
  Count slab_bytes = 0;     // The most that it writes to the slab store.
  Count store_bytes = 0;    // Of the whole store.

  Count run_samples() const { return run_blocks * block_samples; }

  bool operator==(const TaskSizes&) const = default;
};

// The work that reads one ring. A worker loads each by itself, and knows nothing of the others.
//
// The samples of a derived ring are the results of another product. Each result is one granule: the
// layout has the result's channels, and its run is the values of one channel.
struct RingPlan {
  std::string name;  // Of the stream.
  SampleLayout layout;
  SampleRate sample_rate;
  double offset = 0;
  std::vector<double> gains;   // A stored number x of a channel stands for (x - offset) * gain.
  std::vector<double> levels;  // If it is not empty, x is the level of the stored code.
  bool flags_missing = false;  // Its segments can have `Missing` samples.
  std::vector<ProductPlan> products;
  Count ring_bytes = 0;
  Count held_samples = 0;  // Consumers other than the products may stay so far behind them.
  TaskSizes sizes;
  std::optional<ProductPlace> feed;  // For a derived ring, the product whose results fill it.

  Count ring_samples() const { return layout.samples_in(ring_bytes); }
  Count longest_span() const;

  // True if a sample that is NaN or infinite is read as 0, and counted. Results are passed on as
  // they are.
  bool scrubs() const { return layout.format.floating() && !feed; }

  Count tasks_per_block() const { return divide_up(layout.channels, sizes.channels); }
  Range task_channels(Count task) const;
  std::optional<Count> find(const std::string& product) const;
  Count block_frames(const ProductPlan& product) const {
    return round_up(divide_up(sizes.block_samples, product.footprint.hop), product.footprint.group);
  }
  Count run_frames(const ProductPlan& product) const {
    return round_up(divide_up(sizes.run_samples(), product.footprint.hop), product.footprint.group);
  }
  Count run_results(const ProductPlan& product) const;  // The most whole ones in a job.

  bool operator==(const RingPlan&) const = default;
};

// The first ring holds the input's samples. Each later one is derived from a product of an earlier
// ring. A product feeds at most one ring, which all its consumers share.
//
// A chain with several reductions is a product on each of several rings. All but the last are
// internal: they have no outputs, and are named like "peak#1". No two products have the same name.
struct StreamPlan {
  std::string name;
  std::vector<RingPlan> rings;

  RingPlan& input() { return rings.front(); }
  const RingPlan& input() const { return rings.front(); }
  const ProductPlan& product(ProductPlace place) const {
    return rings[place.ring].products[place.product];
  }
  std::optional<ProductPlace> find(const std::string& product) const;
  std::optional<Count> ring_fed_by(ProductPlace place) const;

  bool operator==(const StreamPlan&) const = default;
};

// The name under which users know a product: "peak", also for the internal "peak#1".
inline std::string shown_name(const std::string& product) {
  return product.substr(0, product.find('#'));
}

inline bool is_internal(const std::string& product) {
  return product.find('#') != std::string::npos;
}

}  // namespace spectrad
