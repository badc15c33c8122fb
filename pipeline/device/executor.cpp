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
  const Count step = layout.run == 1 ? layout.channels : 1;
  const bool broken = layout.run > 1 && layout.channels > 1;
  return {.data = input.data + (input.first_channel + channel) * layout.run * layout.format.bytes(),
          .format = layout.format,
          .scrub = layout.format.floating(),
          .first = (first_sample - input.origin) * step,
          .frame_stride = hop * step,
          .element_stride = step,
          .channel_stride = layout.run,
          .run = broken ? layout.run : 0,
          .granule_stride = layout.run * layout.channels};
}

}  // namespace

const StreamPlan& Executor::load(Count stream, StreamPlan plan) {
  LoadedStream& loaded = streams_[stream];
  loaded = {std::move(plan)};
  loaded.gains = backend_.upload_table(loaded.plan.gains, Precision::dual);
  for (const ProductPlan& product : loaded.plan.products) {
    const Batch batch = choose_batch(loaded.plan, product, batch_bytes_);
    const Count sums = batch.sums(product);
    for (Scratch& scratch : frames_) backend_.grow(scratch, batch.rows() * product.working_bytes());
    backend_.grow(sums_, sums * product.sum_bytes());
    backend_.grow(totals_, batch.rows() * 2 * Count{sizeof(double)});
    loaded.products.push_back({&product, batch,
                               load(product.per_frame, product.precision, batch.rows()),
                               load(product.per_result, product.precision, sums)});
  }
  return loaded.plan;
}

Executor::LoadedProgram Executor::load(const Program& program, Precision precision, Count rows) {
  LoadedProgram passes;
  for (const Pass& pass : program) {
    LoadedPass& loaded = passes.emplace_back();
    loaded.sweep = pass.sweep;
    loaded.weights = backend_.upload_table(pass.weights, precision);
    loaded.output_reals = pass.output_reals();
    if (pass.transforms()) {
      loaded.transforms_per_frame = pass.transforms_per_frame();
      loaded.fft = plan_fft(pass.transform, precision, rows * loaded.transforms_per_frame);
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

void Executor::run(const Task& task, const TaskInput& input, std::byte* output) {
  const LoadedStream& stream = streams_.at(task.stream);
  const Count channels = task.channels.count;
  if (task.kind == Task::Kind::block && input.layout.format.floating()) {
    backend_.count_non_finite(sample_source(input, 0, task.first_fresh, 0),
                              task.samples.end() - task.first_fresh, channels,
                              &reinterpret_cast<OutputHeader*>(output)->non_finite_samples);
  }
  for (const Job& job : task.jobs()) {
    const LoadedProduct& product = stream.products.at(job.product);
    for (Count first = 0; first < channels; first += product.batch.channels) {
      const Lane lane{
          product, {first, std::min(product.batch.channels, channels - first)}, channels};
      if (task.kind == Task::Kind::finish) {
        finish_sums(lane, input.data + first * product.plan->sum_bytes(), 1, task.summed_frames,
                    output + job.output_offset + first * product.plan->result_bytes());
        continue;
      }
      Source samples = sample_source(input, first, job.first_sample, product.plan->footprint.hop);
      samples.offset = stream.plan.offset;
      samples.channel_gains =
          reinterpret_cast<const double*>(stream.gains.get()) + task.channels.first + first;
      run_frames(lane, job, samples, output + job.output_offset);
    }
  }
}

void Executor::run_frames(const Lane& lane, const Job& job, Source samples, std::byte* output) {
  const ProductPlan& plan = *lane.product.plan;
  const JobLayout layout(plan, job, lane.task_channels);
  std::byte* results = output + layout.results + lane.channels.first * plan.result_bytes();
  if (!plan.reduces()) return store_frames(lane, samples, job.results, results);

  const auto partial_sum = [&](Count offset, Count frames) {
    if (frames == 0) return;
    sum_frames(lane, samples, 1, frames,
               {output + offset + lane.channels.first * plan.sum_bytes()});
  };
  partial_sum(layout.head, job.head_frames);
  const Count at_once = std::max<Count>(1, lane.product.batch.frames / plan.result_frames);
  for (Count done = 0; done < job.results; done += at_once) {
    const Count count = std::min(at_once, job.results - done);
    sum_frames(lane, samples, count, plan.result_frames, {sums_.get()});
    finish_sums(lane, sums_.get(), count, plan.result_frames,
                results + done * lane.task_channels * plan.result_bytes());
  }
  partial_sum(layout.tail, job.tail_frames);
}

void Executor::store_frames(const Lane& lane, Source& samples, Count frames, std::byte* results) {
  for (Count done = 0; done < frames; done += lane.product.batch.frames) {
    const Count count = std::min(lane.product.batch.frames, frames - done);
    std::byte* target = results + done * lane.task_channels * lane.product.plan->result_bytes();
    run_passes(lane, lane.product.per_frame, samples, count, {target, lane.task_channels});
    samples.first += count * samples.frame_stride;
  }
}

// Several sums are asked for only if all their frames fit one batch. One sum may take many.
void Executor::sum_frames(const Lane& lane, Source& samples, Count sums, Count sum_frames,
                          Target target) {
  const ProductPlan& plan = *lane.product.plan;
  target.channels = lane.channels.count;
  target.reduction = plan.reduction;
  backend_.fill(reinterpret_cast<double*>(target.data), sums * target.channels * plan.sum_reals(),
                empty_sum(plan.reduction));
  for (Count left = sums * sum_frames; left > 0;) {
    const Count count = std::min(lane.product.batch.frames, left);
    target.sum_frames = std::min(sum_frames, count);
    run_passes(lane, lane.product.per_frame, samples, count, target);
    samples.first += count * samples.frame_stride;
    left -= count;
  }
}

void Executor::finish_sums(const Lane& lane, const std::byte* sums, Count count, Count sum_frames,
                           std::byte* results) {
  const ProductPlan& plan = *lane.product.plan;
  Source source = dense_source(sums, Precision::dual, plan.per_frame.back().sweep.complex_output,
                               plan.sum_reals(), lane.channels.count);
  source.gain = finishing_gain(plan.reduction, sum_frames);
  run_passes(lane, lane.product.per_result, source, count, {results, lane.task_channels});
}

void Executor::run_passes(const Lane& lane, const LoadedProgram& program, Source source,
                          Count frames, const Target& target) {
  const Precision precision = lane.product.plan->precision;
  const Count channels = lane.channels.count;
  std::byte* free = frames_[0].get();
  std::byte* used = frames_[1].get();
  for (const LoadedPass& pass : program) {
    const bool last = &pass == &program.back();
    backend_.sweep({pass.sweep, precision, frames, channels, source,
                    last ? target : Target{free, channels}, pass.weights.get(),
                    reinterpret_cast<double*>(totals_.get())});
    if (pass.fft != nullptr) {
      pass.fft->run(frames * channels * pass.transforms_per_frame, free, used);
    } else {
      std::swap(free, used);
    }
    source = dense_source(used, precision, pass.fft != nullptr || pass.sweep.complex_output,
                          pass.output_reals, channels);
  }
}

}  // namespace spectrad
