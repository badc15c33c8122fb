#include "pipeline/device/executor.hpp"

#include <algorithm>

namespace spectrad {
namespace {

// Values that a pass has written: [frames, channels, elements].
Source dense_source(const std::byte* data, Precision precision, bool complex, Count reals,
                    Count channels) {
  const Count elements = complex ? reals / 2 : reals;
  return {.data = data,
          .format = {precision == Precision::single ? Scalar::f32 : Scalar::f64, complex},
          .frame_stride = channels * elements,
          .channel_stride = elements};
}

// Frames of `hop` that begin at `first_sample`, from the input's channel `channel` on.
Source sample_source(const TaskInput& input, Count channel, Count first_sample, Count hop) {
  const SampleLayout& layout = input.layout;
  const Count step = layout.planar == 1 ? layout.channels : 1;
  const bool broken = layout.planar > 1 && layout.channels > 1;
  return {.data = input.data,
          .format = layout.format,
          .scrub = layout.format.floating(),
          .base = (input.first_channel + channel) * layout.planar,
          .first = (first_sample - input.origin) * step,
          .frame_stride = hop * step,
          .element_stride = step,
          .channel_stride = layout.planar,
          .run = broken ? layout.planar : 0,
          .run_stride = layout.planar * layout.channels};
}

}  // namespace

const RingPlan& Executor::load(Count stream, RingPlan plan) {
  LoadedStream& loaded = streams_[stream];
  loaded = {std::move(plan)};
  loaded.gains = backend_.upload_table(loaded.plan.gains, Precision::dual);
  loaded.levels = backend_.upload_table(loaded.plan.levels, Precision::dual);
  for (const ProductPlan& product : loaded.plan.products)
    loaded.products.push_back(load(loaded.plan, product));
  return loaded.plan;
}

Executor::LoadedProduct Executor::load(const RingPlan& stream, const ProductPlan& product) {
  LoadedProduct loaded{&product, choose_batch(stream, product, batch_bytes_),
                       plan_underflow_checks(stream, product), can_overflow(stream, product)};
  Batch& batch = loaded.batch;
  const UnderflowChecks& checks = loaded.checks;
  const auto fusion_at = [&](std::size_t index) {
    std::optional<Fusion> fusion = find_fusion(stream, product, index);
    if (fusion) fusion->keeps_tiny_powers = fusion->ends_program && checks.keeps_tiny_powers;
    return fusion;
  };
  loaded.per_frame =
      load(product.per_frame, checks.per_frame, product.precision, batch.rows(), fusion_at);
  Count rows = batch.rows();
  if (!loaded.per_frame.empty() && loaded.per_frame.front().ends_program) {
    // Only its results go through memory, so a batch can have as many of those as it had frames.
    if (loaded.per_frame.front().fused->takes_any_batch()) {
      const Count most = stream.block_frames(product);
      const Count results = std::max<Count>(1, batch.frames / 2);
      batch.frames = product.reduces()
                         ? std::min(most, results * std::min(most, product.result_frames))
                         : most;
    }
    rows = product.per_result.size() > 1 ? batch.sums(product) : 0;
  }
  const Count sums = batch.sums(product);
  for (Scratch& scratch : frames_) backend_.grow(scratch, rows * product.working_bytes());
  backend_.grow(sums_, sums * product.sum_bytes());
  backend_.grow(totals_, std::max(rows, product.reduces() ? sums : 0) * 2 * Count{sizeof(double)});
  loaded.per_result = load(product.per_result, checks.per_result, product.precision, sums);
  for (std::size_t round = 0; round < product.rounds.size(); ++round) {
    loaded.rounds.push_back(
        load(product.rounds[round].program, checks.rounds[round], product.precision, 1));
  }
  if (product.zoom) {
    loaded.zoom_filter = backend_.upload_table(product.zoom->filter(), product.precision);
    backend_.grow(zoomed_, batch.channels * product.zoomed_bytes(batch.frames));
    backend_.grow(for_zoom_, backend_.zoom_scratch_bytes(*product.zoom, product.precision));
  }
  if (product.detector) {
    loaded.watched = backend_.upload(std::as_bytes(std::span(product.detector->watched)));
    if (product.result_frames != all_frames)
      loaded.levels = product.detector->levels_for(product.result_frames);
  }
  return loaded;
}

Executor::LoadedProgram Executor::load(
    const Program& program, const UnderflowChecks::OfProgram& checks, Precision precision,
    Count rows, const std::function<std::optional<Fusion>(std::size_t)>& fusion_at) {
  LoadedProgram passes;
  for (const Pass& pass : program) {
    LoadedPass& loaded =
        passes.emplace_back(LoadedPass{.plan = &pass, .underflow = checks[passes.size()]});
    for (const Values& table : pass.tables) {
      loaded.tables.push_back(table ? backend_.upload_table(*table, precision) : nullptr);
    }
    loaded.pairs = backend_.upload(std::as_bytes(std::span(pass.pairs)));
    if (const auto fusion = fusion_at ? fusion_at(passes.size() - 1) : std::nullopt) {
      loaded.fused = backend_.fuse(*fusion, rows);
      loaded.ends_program = loaded.fused && fusion->ends_program;
    }
    if (loaded.ends_program) break;
    if (pass.transforms() && !loaded.fused) {
      loaded.fft = plan_fft(pass.transform, precision, rows * pass.transforms_per_frame());
    }
    if (pass.kernel) {
      const KernelSource source(pass, precision);
      std::unique_ptr<Kernel>& kernel = kernels_[source.text];
      if (!kernel) kernel = backend_.compile(source);
      loaded.kernel = kernel.get();
    }
  }
  return passes;
}

Fft* Executor::plan_fft(const Transform& transform, Precision precision, Count most_at_once) {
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

void Executor::run(const Task& task, const TaskInput& input, std::byte* output, std::byte* slab) {
  const LoadedStream& stream = streams_.at(task.stream);
  const Count channels = task.channels.count;
  auto* header = reinterpret_cast<OutputHeader*>(output);
  if (task.reads_samples() && input.layout.format.floating()) {
    backend_.count_non_finite(sample_source(input, 0, task.first_fresh, 0),
                              task.samples.end() - task.first_fresh, channels,
                              &header->non_finite_samples);
  }
  for (const Job& job : task.jobs) {
    const LoadedProduct& product = stream.products.at(job.product);
    const ProductPlan& plan = *product.plan;
    for (Count first = 0; first < channels; first += product.batch.channels) {
      const Lane lane{product,
                      {first, std::min(product.batch.channels, channels - first)},
                      task,
                      job,
                      reinterpret_cast<RangeFaults*>(output + job.faults_offset)};
      switch (task.kind) {
        case Task::Kind::block:
          run_frames(lane, job, frames_of(lane, job, stream, input), output + job.output_offset);
          break;
        case Task::Kind::finish:
          finish_sums(lane, input.data + first * plan.sum_bytes(), {job.first_result, 1},
                      job.result_frames, output + job.output_offset + first * plan.result_bytes());
          break;
        case Task::Kind::slab: run_slab(lane, stream, input, slab);
      }
      if (job.results > 0) inspect_results(lane, job, output + job.output_offset);
      if (plan.detector && job.results > 0) {
        mark_results(lane, job, job.result_frames, output + job.output_offset);
      }
    }
  }
}

Executor::Frames Executor::frames_of(const Lane& lane, const Job& job, const LoadedStream& stream,
                                     const TaskInput& input) {
  const Footprint& footprint = lane.product.plan->footprint;
  Source samples = sample_source(input, lane.channels.first, job.first_sample, footprint.hop);
  samples.levels = reinterpret_cast<const double*>(stream.levels.get());
  samples.offset = stream.plan.offset;
  samples.channel_gains = reinterpret_cast<const double*>(stream.gains.get()) +
                          lane.task.channels.first + lane.channels.first;
  return {samples,
          job.first_frame,
          job.stream_hop,
          lane.channels.count,
          lane.task.kind == Task::Kind::slab ? lane.task.samples.count : footprint.span,
          job.stream_sample};
}

void Executor::run_slab(const Lane& lane, const LoadedStream& stream, const TaskInput& input,
                        std::byte* slab) {
  const ProductPlan& plan = *lane.product.plan;
  const Job& job = lane.task.jobs.front();
  const Count round = lane.task.slab.round;
  const auto stored = [&](const std::byte* data, Count written_in, Count bytes) {
    const Source source =
        dense_source(data, plan.precision, plan.rounds[written_in].program.back().complex_output(),
                     bytes / real_bytes(plan.precision), 1);
    return Frames{source, job.first_frame,       job.stream_hop,
                  1,      source.channel_stride, job.stream_sample};
  };
  const Frames frame = round == 0 ? frames_of(lane, job, stream, input)
                                  : stored(input.data, round - 1, plan.rounds[round].input_bytes);
  run_passes(lane, lane.product.rounds.at(round), frame, 1, {slab});
  if (round + 1 < std::ssize(plan.rounds)) return;
  inspect(lane, stored(slab, round, plan.rounds[round].slab_bytes()), 1,
          lane.product.checks.results, lane.product.can_overflow);
}

void Executor::run_frames(const Lane& lane, const Job& job, Frames frames, std::byte* output) {
  const ProductPlan& plan = *lane.product.plan;
  const JobLayout layout(plan, job, lane.task.channels.count);
  std::byte* results = output + layout.results + lane.channels.first * plan.result_bytes();
  if (!plan.reduces()) return store_frames(lane, frames, job.results, results);

  const auto partial_sum = [&](Count offset, Count count) {
    if (count == 0) return;
    sum_frames(lane, frames, 1, count, {output + offset + lane.channels.first * plan.sum_bytes()});
  };
  partial_sum(layout.head, job.head_frames);
  const Count at_once = std::max<Count>(1, lane.product.batch.frames / job.result_frames);
  for (Count done = 0; done < job.results; done += at_once) {
    const Range sums{job.first_result + done, std::min(at_once, job.results - done)};
    sum_frames(lane, frames, sums.count, job.result_frames, {sums_.get()});
    finish_sums(lane, sums_.get(), sums, job.result_frames,
                results + done * lane.result_channels() * plan.result_bytes());
  }
  partial_sum(layout.tail, job.tail_frames);
}

void Executor::store_frames(const Lane& lane, Frames& frames, Count count, std::byte* results) {
  for (Count done = 0; done < count; done += lane.product.batch.frames) {
    const Count batch = std::min(lane.product.batch.frames, count - done);
    std::byte* target = results + done * lane.result_channels() * lane.product.plan->result_bytes();
    run_per_frame(lane, frames, batch, {target, lane.result_channels()});
    frames.advance(batch);
  }
}

// Several sums are asked for only if all their frames fit one batch. One sum may take many.
void Executor::sum_frames(const Lane& lane, Frames& frames, Count sums, Count sum_frames,
                          Target target) {
  const ProductPlan& plan = *lane.product.plan;
  target.channels = plan.sum_channels(lane.channels.count);
  target.reduction = plan.reduction;
  backend_.fill(reinterpret_cast<double*>(target.data), sums * target.channels * plan.sum_reals(),
                empty_sum(plan.reduction));
  for (Count left = sums * sum_frames; left > 0;) {
    const Count batch = std::min(lane.product.batch.frames, left);
    target.sum_frames = std::min(sum_frames, batch);
    run_per_frame(lane, frames, batch, target);
    frames.advance(batch);
    left -= batch;
  }
}

void Executor::finish_sums(const Lane& lane, const std::byte* sums, Range results, Count sum_frames,
                           std::byte* output) {
  const ProductPlan& plan = *lane.product.plan;
  const Count channels = plan.sum_channels(lane.channels.count);
  const Count hop = sum_frames * lane.job.stream_hop;
  const Source source =
      dense_source(sums, Precision::dual, plan.sums_pairs(), plan.sum_reals(), channels);
  Frames rows{source,
              results.first,
              hop,
              channels,
              source.channel_stride,
              lane.job.first_result_sample() + (results.first - lane.job.first_result) * hop};
  if (plan.reduction == Reduction::kurtosis) {
    rows.source.gain = finishing_gain(Reduction::average, sum_frames);
    inspect(lane, rows, results.count, lane.product.checks.before_kurtosis);
    backend_.estimate_kurtosis(reinterpret_cast<const double*>(sums),
                               results.count * channels * plan.sum_reals() / 2, sum_frames,
                               reinterpret_cast<double*>(sums_.get()));
    rows.source.data = sums_.get();
  }
  rows.source.gain = finishing_gain(plan.reduction, sum_frames);
  run_passes(lane, lane.product.per_result, rows, results.count, {output, lane.result_channels()});
}

void Executor::inspect_results(const Lane& lane, const Job& job, const std::byte* output) {
  const ProductPlan& plan = *lane.product.plan;
  const Sweep& last = (plan.reduces() ? plan.per_result : plan.per_frame).back().sweep;
  const std::byte* first = output + JobLayout(plan, job, lane.task.channels.count).results +
                           lane.channels.first * plan.result_bytes();
  inspect(lane,
          {.source = dense_source(first, plan.precision, last.complex_output, last.reals(),
                                  lane.result_channels()),
           .channels = plan.result_channels(lane.channels.count),
           .elements = last.elements()},
          job.results, lane.product.checks.results, lane.product.can_overflow);
}

void Executor::inspect(const Lane& lane, const Frames& frames, Count count, Underflow underflow,
                       bool counts_overflows) {
  if (!underflow.is_possible() && !counts_overflows) return;
  backend_.inspect({frames.source, count, frames.channels, frames.elements, underflow,
                    counts_overflows, lane.faults});
}

void Executor::mark_results(const Lane& lane, const Job& job, Count frames, std::byte* output) {
  const ProductPlan& plan = *lane.product.plan;
  const JobLayout layout(plan, job, lane.task.channels.count);
  backend_.mark(
      {.stretches = plan.detector->stretches,
       .levels = frames == plan.result_frames
                     ? lane.product.levels
                     : plan.detector->levels_for(frames, plan.result_frames != all_frames),
       .precision = plan.precision,
       .results = job.results,
       .channels = plan.result_channels(lane.channels.count),
       .all_channels = lane.result_channels(),
       .values = output + layout.results + lane.channels.first * plan.result_bytes(),
       .watched = reinterpret_cast<const std::uint32_t*>(lane.product.watched.get()),
       .marks = output + layout.marks + lane.channels.first * plan.mark_bytes()});
}

// Frames that overlap share their zoomed values, which are made once for the batch.
void Executor::run_per_frame(const Lane& lane, Frames frames, Count count, const Target& target) {
  const ProductPlan& plan = *lane.product.plan;
  if (plan.zoom) {
    inspect(lane, frames, count, lane.product.checks.before_zoom);
    const Count values =
        plan.zoom->values_in((count - 1) * plan.footprint.hop + plan.footprint.span);
    backend_.zoom({*plan.zoom, plan.precision, frames.source, frames.sample, values,
                   frames.channels, lane.product.zoom_filter.get(), zoomed_.get(),
                   for_zoom_.get()});
    frames.source = dense_source(zoomed_.get(), plan.precision, true, 2 * values, 1);
    frames.source.frame_stride = plan.footprint.hop / plan.zoom->decimate;
    frames.elements = plan.zoom->values_in(plan.footprint.span);
  }
  run_passes(lane, lane.product.per_frame, frames, count, target);
}

void Executor::run_passes(const Lane& lane, const LoadedProgram& program, Frames frames,
                          Count count, const Target& target) {
  const Precision precision = lane.product.plan->precision;
  std::byte* free = frames_[0].get();
  std::byte* used = frames_[1].get();
  for (const LoadedPass& pass : program) {
    const Pass& plan = *pass.plan;
    inspect(lane, frames, count, pass.underflow);
    const Count channels = frames.channels =
        plan.sweep.crosses ? std::ssize(plan.pairs) : frames.channels;
    const auto go_on_from = [&](const std::byte* data, bool complex, Count reals) {
      frames.source = dense_source(data, precision, complex, reals, channels);
      frames.elements = frames.source.channel_stride;
    };
    SweepCall call{plan.sweep,
                   precision,
                   count,
                   channels,
                   frames.source,
                   &pass == &program.back() ? target : Target{free, channels},
                   reinterpret_cast<double*>(totals_.get()),
                   reinterpret_cast<const Pair*>(pass.pairs.get()),
                   frames.sample,
                   frames.hop,
                   lane.faults};
    find_tables(lane, pass, call);
    pass.fused ? pass.fused->run(call) : backend_.sweep(call);
    if (pass.fft != nullptr) {
      pass.fft->run(count * channels * plan.transforms_per_frame(), free, used);
    } else if (pass.kernel != nullptr) {
      // A kernel may make a finite value of one that has overflowed.
      go_on_from(free, plan.sweep.complex_output, plan.sweep.reals());
      inspect(lane, frames, count, {}, true);
      KernelCall arguments = kernel_call(lane, call, frames);
      arguments.input = free;
      arguments.output = used;
      pass.kernel->run(arguments);
    } else {
      std::swap(free, used);
    }
    go_on_from(used, plan.complex_output(), plan.output_reals());
  }
}

void Executor::find_tables(const Lane& lane, const LoadedPass& pass, SweepCall& call) {
  const Task& task = lane.task;
  const Count first_plane =
      task.kind == Task::Kind::slab
          ? lane.product.plan->rounds[task.slab.round].first_plane(task.slab.index)
          : 0;
  for (int index = 0; index < call.sweep.operation_count; ++index) {
    if (!pass.tables[index]) continue;
    const TableView& view = call.sweep.operations[index].table;
    const Count first = view.first + first_plane * view.plane_stride +
                        (task.channels.first + lane.channels.first) * view.channel_stride;
    call.tables[index] =
        pass.tables[index].get() + first * real_bytes(call.precision) * (view.complex ? 2 : 1);
  }
}

KernelCall Executor::kernel_call(const Lane& lane, const SweepCall& swept, const Frames& frames) {
  const Task& task = lane.task;
  const Sweep& sweep = swept.sweep;
  KernelCall call{.frames = swept.frames,
                  .channels = swept.channels,
                  .elements = sweep.elements(),
                  .frame_elements = sweep.elements(),
                  .first_channel = task.channels.first + lane.channels.first,
                  .first_frame = frames.first,
                  .first_sample = swept.first_sample,
                  .frame_samples = swept.frame_samples};
  for (int axis = 0; axis < sweep.rank; ++axis)
    call.shape[axis] = call.sizes[axis] = sweep.axes[axis].size;
  if (task.kind == Task::Kind::slab) {
    const Round& round = lane.product.plan->rounds[task.slab.round];
    call.origin[round.axis] = round.first_plane(task.slab.index);
    call.shape[round.axis] = round.planes;
    call.frame_elements = call.elements / round.thickness * round.planes;
  }
  return call;
}

}  // namespace spectrad
