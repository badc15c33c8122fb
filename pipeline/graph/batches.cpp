#include "pipeline/graph/batches.hpp"

#include <numeric>

namespace spectrad {
namespace {

// A row also has a mean of two doubles, which matters when frames are tiny.
constexpr Count mean_bytes = 2 * sizeof(double);

// What a pass makes of so many of the ring's channels.
Count channels_of(const Pass& pass, const PassGraph& graph, Count channels) {
  return channels * pass.output.channels / graph.plan.layout.channels;
}

// The most that one more frame of those channels adds to what any of the passes writes.
Count bytes_per_frame(const PassGraph& graph, std::span<const PlannedPass> passes,
                      Precision precision, Count channels) {
  Count most = 0;
  for (const Pass& pass : passes) {
    const Count bytes = (written_reals(pass, 2) - written_reals(pass, 1)) * real_bytes(precision);
    most = std::max(most, std::max(bytes, mean_bytes) * channels_of(pass, graph, channels));
  }
  return most;
}

Count bytes_per_frame(const PassGraph& graph, const Branch& branch, Count channels) {
  const Count product = branch.products.front();
  const Precision precision = graph.plan.products[product].precision;
  const ProductPasses& own = graph.products[product];
  const ProductPlan& plan = graph.plan.products[product];
  const bool folds = !branch.is_shared() && plan.folds_as_it_goes();
  Count most =
      bytes_per_frame(graph, std::span(branch.passes).first(branch.passes.size() - (folds ? 1 : 0)),
                      precision, channels);
  most = std::max(most, bytes_per_frame(graph, own.frame_weights, precision, channels));
  for (const Passes* passes : {&own.per_result, &own.result_weights}) {
    const Count bytes = bytes_per_frame(graph, *passes, precision, channels);
    most = std::max(most, plan.folds_as_it_goes() ? divide_up(bytes, plan.result_frames) : bytes);
  }
  for (const Branch& later : branch.branches)
    most = std::max(most, bytes_per_frame(graph, later, channels));
  return most;
}

}  // namespace

Batch choose_batch(const PassGraph& graph, const Branch& root, Count batch_bytes) {
  const RingPlan& plan = graph.plan;
  Count group = 1;
  for (const Count product : root.products)
    group = std::lcm(group, plan.products[product].channel_group());
  const Count fitting = batch_bytes / std::max<Count>(1, bytes_per_frame(graph, root, group));
  const ProductPlan& first = plan.products[root.products.front()];
  const Count most_frames = plan.block_frames(first);
  const Count least_frames = std::min(first.efficient_frames(), most_frames);
  // A sum is read and written once for each batch, so more frames save more than more channels do.
  const Count liked_frames = std::min({Count{most_single_terms}, first.result_frames, most_frames});
  const Count groups = std::clamp<Count>(fitting / std::max(least_frames, liked_frames), 1,
                                         plan.sizes.channels / group);
  return {
      std::clamp(round_down(fitting / groups, first.footprint.group), least_frames, most_frames),
      groups * group};
}

const PlannedPass* fused_to_end(const Branch& root, DeviceKind device) {
  if (root.is_shared()) return nullptr;
  for (const PlannedPass& pass : root.passes) {
    if (pass.is_fused_on(device) && pass.fusion->ends_program) return &pass;
    if (!pass.routine || pass.routine->filter.step == 0) break;
  }
  return nullptr;
}

// Only its results go through memory, so a batch can have about as many of those as it had frames.
Batch grow_batch(const PassGraph& graph, const Branch& root, Batch batch) {
  const ProductPlan& product = graph.plan.products[root.products.front()];
  const Count most = graph.plan.block_frames(product);
  const Count results = std::max<Count>(1, batch.frames / 2);
  batch.frames =
      product.reduces() ? std::min(most, results * std::min(most, product.result_frames)) : most;
  return batch;
}

WorkMemory::WorkMemory(const PassGraph& graph, std::span<const Batch> batches,
                       std::span<const PlannedPass* const> fused)
    : places(graph.products.size()) {
  for (std::size_t index = 0; index < graph.roots.size(); ++index) {
    const Branch& root = graph.roots[index];
    if (fused[index] != nullptr) {
      fit_passes(graph, {root.passes.data(), fused[index]},
                 graph.plan.products[root.products.front()].precision, batches[index], false);
    } else {
      fit_branch(graph, root, batches[index], 0);
    }
    fit_weights(graph, root, batches[index]);
    fit_sums(graph, root, batches[index]);
  }
  for (std::size_t product = 0; product < graph.products.size(); ++product) {
    const ProductPlan& plan = graph.plan.products[product];
    for (const Passes& round : graph.products[product].rounds)
      fit_passes(graph, round, plan.precision, {}, true);
    if (plan.marks) for_routines = std::max(for_routines, plan.marks->routine.scratch_bytes);
  }
}

// With a target, the last pass writes there, apart from the sweep before its transform or kernel.
void WorkMemory::fit_passes(const PassGraph& graph, std::span<const PlannedPass> passes,
                            Precision precision, Batch batch, bool has_target) {
  for (const PlannedPass& pass : passes) {
    const Count channels = channels_of(pass, graph, batch.channels);
    if (!has_target || &pass != &passes.back() || pass.transforms() || pass.kernel) {
      between_passes = std::max(
          between_passes, channels * written_reals(pass, batch.frames) * real_bytes(precision));
    }
    if (pass.sweep.detrend) means = std::max(means, batch.frames * channels * mean_bytes);
    if (pass.routine) for_routines = std::max(for_routines, pass.routine->scratch_bytes);
  }
}

void WorkMemory::fit_branch(const PassGraph& graph, const Branch& branch, Batch batch,
                            std::size_t depth) {
  const Precision precision = graph.plan.products[branch.products.front()].precision;
  fit_passes(graph, branch.passes, precision, batch, true);
  if (!branch.is_shared()) return;
  const Pass& last = branch.passes.back();
  shared.resize(std::max(shared.size(), depth + 1));
  shared[depth] =
      std::max(shared[depth], channels_of(last, graph, batch.channels) *
                                  written_reals(last, batch.frames) * real_bytes(precision));
  for (const Branch& later : branch.branches) fit_branch(graph, later, batch, depth + 1);
}

void WorkMemory::fit_weights(const PassGraph& graph, const Branch& root, Batch batch) {
  for (const Count product : root.products) {
    const ProductPlan& plan = graph.plan.products[product];
    const ProductPasses& own = graph.products[product];
    fit_passes(graph, own.frame_weights, plan.precision, batch, true);
    fit_passes(graph, own.result_weights, plan.precision, {batch.results(plan), batch.channels},
               true);
    if (own.frame_weights.empty() || !plan.reduces()) continue;
    const Pass& last = own.frame_weights.back();
    weights = std::max(weights, channels_of(last, graph, batch.channels) *
                                    written_reals(last, batch.frames) * real_bytes(plan.precision));
  }
}

// The products of one root fold their batches side by side. An open sum lasts for the whole task.
void WorkMemory::fit_sums(const PassGraph& graph, const Branch& root, Batch batch) {
  const RingPlan& ring = graph.plan;
  Count taken = 0;
  for (const Count product : root.products) {
    const ProductPlan& plan = ring.products[product];
    if (!plan.reduces()) continue;
    const Count results = batch.results(plan);
    fit_passes(graph, graph.products[product].per_result, plan.precision, {results, batch.channels},
               true);
    places[product] = {taken, open_sums};
    // A result that is aligned to UTC can be of any length, as the first one is.
    const Count least_frames = plan.aligned_seconds ? 1 : plan.result_frames;
    if (least_frames <= batch.frames)
      taken += results * plan.sum_channels(batch.channels) * plan.sum_bytes();
    if (least_frames <= ring.run_frames(plan))
      open_sums += plan.sum_channels(ring.sizes.channels) * plan.sum_bytes();
  }
  sums = std::max(sums, taken);
}

Count WorkMemory::total() const {
  return std::accumulate(shared.begin(), shared.end(),
                         2 * between_passes + sums + open_sums + means + for_routines + weights);
}

Count table_bytes(const PassGraph& graph) {
  Count bytes = 0;
  const auto add = [&bytes](const std::vector<DeviceTable>& tables, Precision precision) {
    for (const DeviceTable& table : tables) bytes += table.device_bytes(precision);
  };
  graph.for_each_pass([&](const Pass& pass, const ProductPlan& product) {
    add(pass.routine ? pass.routine->tables : pass.tables, product.precision);
    add({pass.pairs}, product.precision);
  });
  for (const ProductPlan& product : graph.plan.products) {
    if (product.marks) add(product.marks->routine.tables, product.precision);
  }
  add({graph.gains, graph.levels}, Precision::dual);
  return bytes;
}

}  // namespace spectrad
