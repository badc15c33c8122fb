// How many frames and channels go through a pass together, and the device memory that this takes.
// The executor allocates by these figures, and the daemon budgets by them.
#pragma once

#include <algorithm>
#include <span>

#include "pipeline/graph/pass_graph.hpp"

namespace spectrad {

struct Batch {
  Count frames = 1;
  Count channels = 1;  // Of the ring.

  // The results of the product that are finished together.
  Count results(const ProductPlan& product) const {
    // A result that is aligned to UTC may have one frame fewer than usual.
    const Count least = product.result_frames - (product.aligned_seconds ? 1 : 0);
    return std::max<Count>(1, frames / std::max<Count>(1, least));
  }
};

// For all the branches from that root on. `batch_bytes` is what a pass should write at a time.
Batch choose_batch(const PassGraph& graph, const Branch& root, Count batch_bytes);

// The pass, if there is one, in which one fused kernel takes the root's frames from the samples,
// or from a filter's values, to the end. Its frames then never lie in memory.
const PlannedPass* fused_to_end(const Branch& root, DeviceKind device);

// The largest batch for such a root.
Batch grow_batch(const PassGraph& graph, const Branch& root, Batch batch);

// Where a product's sums lie in the buffers of WorkMemory, in bytes.
struct SumPlaces {
  Count sums = 0;
  Count open_sum = 0;  // It has all the channels of a task.
};

// The sizes, in bytes, of buffers that hold nothing from one task to the next. All the plans of a
// worker share them.
struct WorkMemory {
  // There is a batch for each root. `fused` has what `fused_to_end` gives for each, or null.
  WorkMemory(const PassGraph& graph, std::span<const Batch> batches,
             std::span<const PlannedPass* const> fused);

  Count total() const;

  Count between_passes = 0;   // For each of two buffers, which the passes write in turn.
  std::vector<Count> shared;  // For what a shared branch writes, by its depth in the graph.
  Count sums = 0;             // Of results that lie within one batch.
  Count open_sums = 0;        // Of results that take several batches.
  Count means = 0;            // Of the frames that a sweep detrends.
  Count for_routines = 0;
  Count weights = 0;              // Of a batch of frames, on their way into a reduction.
  std::vector<SumPlaces> places;  // By product.

 private:
  void fit_passes(const PassGraph& graph, std::span<const PlannedPass> passes, Precision precision,
                  Batch batch, bool has_target);
  void fit_branch(const PassGraph& graph, const Branch& branch, Batch batch, std::size_t depth);
  void fit_weights(const PassGraph& graph, const Branch& root, Batch batch);
  void fit_sums(const PassGraph& graph, const Branch& root, Batch batch);
};

Count table_bytes(const PassGraph& graph);

}  // namespace spectrad
