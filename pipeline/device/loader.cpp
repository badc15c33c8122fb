#include "pipeline/device/loader.hpp"

namespace spectrad {

const std::byte* LoadedTable::get(const DeviceTable& wanted, Precision precision,
                                  Backend& backend) {
  if (held.values == wanted.values) return buffer.get();
  if (held != wanted) backend.overwrite(buffer.get(), wanted, precision);
  held = wanted;
  return buffer.get();
}

LoadedRing Loader::load(std::shared_ptr<const PlanVersions> versions) {
  LoadedRing ring{std::move(versions)};
  ring.first = ring.versions->newest();
  const PassGraph& graph = *ring.first;
  ring.passes.resize(graph.pass_count);
  ring.gains = load_table(graph.gains, Precision::dual);
  ring.levels = load_table(graph.levels, Precision::dual);

  std::vector<const PlannedPass*> fused;
  for (const Branch& root : graph.roots) {
    Batch& batch = ring.batches.emplace_back(choose_batch(graph, root, batch_bytes_));
    load_branch(ring, root, batch);
    const PlannedPass* last = fused.emplace_back(fused_to_end(root, backend_.kind()));
    if (last != nullptr && ring.passes[last->index].fused->takes_any_batch())
      batch = grow_batch(graph, root, batch);
  }
  for (std::size_t product = 0; product < graph.products.size(); ++product) {
    const ProductPlan& plan = graph.plan.products[product];
    const ProductPasses& own = graph.products[product];
    for (const Passes& round : own.rounds) load_passes(ring, round, plan.precision, {});
    if (plan.mark_bytes() > 0)
      load_routine(ring.passes[own.marks_index], plan.marks->routine, plan.precision);
    if (plan.in_slabs()) continue;
    const Batch& batch = ring.batches[graph.root_of[product]];
    for (const Passes* passes : {&own.per_result, &own.result_weights})
      load_passes(ring, *passes, plan.precision, {batch.results(plan), batch.channels});
    load_passes(ring, own.frame_weights, plan.precision, batch);
    if (own.settles_weights)
      load_routine(ring.passes[own.settling_index], *own.settles_weights, plan.precision);
  }
  WorkMemory needed(graph, ring.batches, fused);
  grow_buffers(needed);
  ring.sum_places = std::move(needed.places);
  return ring;
}

void Loader::load_branch(LoadedRing& ring, const Branch& branch, Batch batch) {
  load_passes(ring, branch.passes, ring.first->plan.products[branch.products.front()].precision,
              batch);
  for (const Branch& later : branch.branches) load_branch(ring, later, batch);
}

void Loader::load_passes(LoadedRing& ring, const Passes& passes, Precision precision, Batch batch) {
  for (const PlannedPass& pass : passes) {
    LoadedPass& loaded = ring.passes[pass.index];
    if (pass.routine) load_routine(loaded, *pass.routine, precision);
    for (const DeviceTable& table : pass.tables)
      loaded.tables.push_back(load_table(table, precision));
    loaded.pairs = load_table(pass.pairs, precision);
  }
  for (auto next = passes.begin(); next != passes.end();) {
    const PlannedPass& pass = *next;
    LoadedPass& loaded = ring.passes[pass.index];
    const Count rows =
        batch.frames * (batch.channels * pass.output.channels / ring.first->plan.layout.channels);
    if (pass.is_fused_on(backend_.kind())) {
      loaded.fused = backend_.fuse(*pass.fusion, rows);
      loaded.passes_done = pass.fusion->passes();
    } else if (pass.correlation) {
      loaded.fused = backend_.correlate(*pass.correlation, batch_bytes_);
    } else if (pass.transforms()) {
      loaded.fft = plan_fft(pass.transform, precision, rows * pass.transforms_per_frame());
    } else if (pass.kernel) {
      const KernelSource source(pass, precision);
      std::unique_ptr<Kernel>& kernel = kernels_[source.text];
      if (!kernel) kernel = backend_.compile(source);
      loaded.kernel = kernel.get();
    }
    next += loaded.passes_done;
  }
}

void Loader::load_routine(LoadedPass& loaded, const Routine& routine, Precision precision) {
  const auto found = routines_.find(routine.name);
  if (found == routines_.end()) throw Refusal("has no kernel for the routine " + routine.name);
  loaded.routine = found->second;
  if (const auto [size, count] = routine.transforms; count > 0)
    loaded.routine_ffts = {plan_fft({{size}}, precision, count),
                           plan_fft({{size}, false, true}, precision, count)};
  for (const DeviceTable& table : routine.tables)
    loaded.tables.push_back(load_table(table, precision));
}

LoadedTable Loader::load_table(const DeviceTable& table, Precision precision) {
  return {backend_.upload(table, precision), table};
}

Fft* Loader::plan_fft(const Transform& transform, Precision precision, Count most_at_once) {
  for (const PlannedFft& planned : ffts_) {
    if (planned.transform == transform && planned.precision == precision &&
        planned.most_at_once >= most_at_once) {
      return planned.fft.get();
    }
  }
  ffts_.push_back(
      {transform, precision, most_at_once, backend_.plan_fft(transform, precision, most_at_once)});
  return ffts_.back().fft.get();
}

void Loader::grow_buffers(const WorkMemory& needed) {
  for (Scratch& scratch : buffers_.between_passes) backend_.grow(scratch, needed.between_passes);
  buffers_.shared.resize(std::max(buffers_.shared.size(), needed.shared.size()));
  for (std::size_t depth = 0; depth < needed.shared.size(); ++depth)
    backend_.grow(buffers_.shared[depth], needed.shared[depth]);
  backend_.grow(buffers_.sums, needed.sums);
  backend_.grow(buffers_.open_sums, needed.open_sums);
  backend_.grow(buffers_.means, needed.means);
  backend_.grow(buffers_.for_routines, needed.for_routines);
  backend_.grow(buffers_.weights, needed.weights);
}

}  // namespace spectrad
