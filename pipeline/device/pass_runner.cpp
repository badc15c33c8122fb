#include "pipeline/device/pass_runner.hpp"

#include <algorithm>

namespace spectrad {

namespace {

// The pass can then write where that copy would have, if the target is as dense as its own output.
bool only_copy_follows(const PlannedPass& pass, const Passes& passes) {
  const PlannedPass& last = passes.back();
  return &pass + 1 == &last && last.is_copy() && last.source.hop == 0 &&
         !last.underflow.is_possible();
}

}  // namespace

Source dense_source(const std::byte* data, Precision precision, const Form& form, Count channels) {
  return {.data = data,
          .format = {precision == Precision::single ? Scalar::f32 : Scalar::f64, form.complex},
          .frame_stride = channels * form.elements(),
          .channel_stride = form.elements()};
}

Range PassRunner::channels_in(const Form& form) const {
  const Count all = graph.plan.layout.channels;
  return {channels.first * form.channels / all, channels.count * form.channels / all};
}

Frames PassRunner::run(const Passes& passes, Frames frames, const Target& target,
                       RangeFaults* faults) const {
  std::byte* free = buffers.between_passes[0].get();
  std::byte* used = buffers.between_passes[1].get();
  for (auto next = passes.begin(); next != passes.end();) {
    const PlannedPass& pass = *next;
    // Values may have moved between the channels and the frame since they were written.
    if (pass.source.hop == 0) frames.source.channel_stride = pass.source.elements();
    inspect(frames, pass.source, pass.underflow, false, faults);

    LoadedPass& loaded = ring.passes[pass.index];
    const Count rows = channels_in(pass.output).count;
    next += loaded.passes_done;
    const bool is_last =
        next == passes.end() || (!loaded.fft && !loaded.fused && only_copy_follows(pass, passes) &&
                                 target.reduction == Reduction::none && target.integer_bytes == 0 &&
                                 target.channels == rows);
    std::byte* output = is_last ? target.data : used;
    if (loaded.fft != nullptr || loaded.kernel != nullptr) {
      run_sweep(pass, frames, {free, rows}, faults);
    } else {
      output = is_last ? target.data : free;
      std::swap(free, used);
    }

    if (loaded.fft != nullptr) {
      loaded.fft->run(frames.count * rows * pass.transforms_per_frame(), free, output);
    } else if (loaded.kernel != nullptr) {
      // A user's kernel may make a finite value of one that has overflowed.
      Form swept = pass.output;
      swept.complex = pass.sweep.complex_output;
      inspect({dense_source(free, precision, swept, rows), frames.count}, swept, {}, true, faults);
      KernelCall call = kernel_call(pass, frames);
      call.input = free;
      call.output = output;
      loaded.kernel->run(call);
    } else if (pass.routine && !loaded.fused) {
      run_routine(*pass.routine, loaded, frames, pass.source,
                  {.output = output,
                   .output_channels = rows,
                   .output_elements = written_by(pass, output, frames.count).channel_stride,
                   .sum_frames = target.sum_frames,
                   .faults = faults,
                   .weights = buffers.weights.get()});
    } else {
      run_sweep(pass, frames, is_last ? target : Target{output, rows}, faults);
    }
    frames.source = written_by(is_last ? passes.back() : next[-1], output, frames.count);
    if (is_last) break;
  }
  return frames;
}

void PassRunner::run_sweep(const PlannedPass& pass, const Frames& frames, const Target& target,
                           RangeFaults* faults) const {
  LoadedPass& loaded = ring.passes[pass.index];
  // A routine comes here only as a down-converter that is fused with the next pass.
  SweepCall call = sweep_call(pass.routine ? *std::next(&pass) : pass, frames, target);
  call.faults = faults;
  for (std::size_t index = 0; pass.routine && index < std::size(call.downconverter_tables); ++index)
    call.downconverter_tables[index] =
        loaded.tables[index].get(pass.routine->tables[index], precision, backend);
  loaded.fused ? loaded.fused->run(call) : backend.sweep(call);
}

void PassRunner::survey(const PlannedPass& pass, const Frames& frames, double* mean) const {
  const Round& round = task.round(graph.plan);
  const Range own = round.own_planes(task.slab.index);
  SweepCall call = sweep_call(pass, frames, {});
  call.knows_mean = false;
  call.totals = mean;
  call.sweep.axes[round.axis].start = own.first - round.first_plane(task.slab.index);
  call.sweep.axes[round.axis].size = own.count;
  backend.find_means(call);
}

Source PassRunner::written_by(const Pass& pass, const std::byte* data, Count frames) const {
  const Form& form = pass.output;
  Source source = dense_source(data, precision, form, channels_in(form).count);
  if (form.hop > 0) {
    source.frame_stride = form.hop;
    source.channel_stride += (frames - 1) * form.hop;
  }
  return source;
}

Count PassRunner::frames_together(const Passes& passes, const Frames& frames) const {
  const PlannedPass& first = passes.front();
  const RoutineKernel::Counter counter = ring.passes[first.index].routine.frames_together;
  return counter != nullptr ? counter(with_frames({}, *first.routine, frames, first.source))
                            : frames.count;
}

RoutineCall PassRunner::with_frames(RoutineCall call, const Routine& routine, const Frames& frames,
                                    const Form& source) const {
  call.precision = precision;
  call.frames = frames.count;
  call.source = frames.source;
  call.channels = channels_in(source).count;
  call.elements = source.elements();
  call.first_channel = channels_in(source).first;
  call.first_sample = frames.sample;
  call.frame_samples = frames.hop;
  call.summed_frames = frames.summed_frames;
  call.group_frames = group_frames;
  call.clock = frames.clock;
  call.routine = &routine;
  return call;
}

void PassRunner::run_routine(const Routine& routine, LoadedPass& loaded, const Frames& frames,
                             const Form& source, RoutineCall call) const {
  call = with_frames(call, routine, frames, source);
  for (std::size_t index = 0; index < routine.tables.size(); ++index)
    call.tables[index] = loaded.tables[index].get(routine.tables[index], precision, backend);
  call.scratch = buffers.for_routines.get();
  call.forward = loaded.routine_ffts[0];
  call.inverse = loaded.routine_ffts[1];
  call.missing = &task.missing;
  call.stream = backend.routine_stream();
  loaded.routine.run(call);
}

void PassRunner::inspect(const Frames& frames, const Form& form, Underflow underflow,
                         bool counts_overflows, RangeFaults* faults) const {
  if (!underflow.is_possible() && !counts_overflows) return;
  backend.inspect({frames.source, frames.count, channels_in(form).count, form.elements(), underflow,
                   counts_overflows, nans_are_missing, faults});
}

SweepCall PassRunner::sweep_call(const PlannedPass& pass, const Frames& frames,
                                 const Target& target) const {
  LoadedPass& loaded = ring.passes[pass.index];
  const Range own = channels_in(pass.output);
  SweepCall call{.sweep = pass.sweep,
                 .precision = precision,
                 .frames = frames.count,
                 .channels = own.count,
                 .source = frames.source,
                 .target = target,
                 .totals = reinterpret_cast<double*>(buffers.means.get()),
                 .knows_mean = task.kind == Task::Kind::slab,
                 .mean = {task.slab.mean[0], task.slab.mean[1]},
                 .first_channel = own.first,
                 .first_sample = frames.sample,
                 .frame_samples = frames.hop};
  if (pass.sweep.crosses) {
    call.pairs = reinterpret_cast<const Pair*>(loaded.pairs.buffer.get());
    const Count outputs = pass.pairs.device_bytes(precision) / Count{sizeof(Pair)};
    call.pair_map = {outputs * pass.source.channels / pass.output.channels, outputs};
  }
  const Count first_plane =
      task.kind == Task::Kind::slab ? task.round(graph.plan).first_plane(task.slab.index) : 0;
  for (int index = 0; index < pass.sweep.operation_count; ++index) {
    if (!pass.tables[index]) continue;
    const TableView& view = pass.sweep.operations[index].table;
    const Count first =
        view.first + first_plane * view.plane_stride + own.first * view.channel_stride;
    call.tables[index] = loaded.tables[index].get(pass.tables[index], precision, backend) +
                         first * real_bytes(precision) * (view.complex ? 2 : 1);
  }
  return call;
}

KernelCall PassRunner::kernel_call(const Pass& pass, const Frames& frames) const {
  const Sweep& sweep = pass.sweep;
  const Range own = channels_in(pass.output);
  KernelCall call{.frames = frames.count,
                  .channels = own.count,
                  .elements = sweep.elements(),
                  .frame_elements = sweep.elements(),
                  .first_channel = own.first,
                  .first_frame = frames.number,
                  .first_sample = frames.sample,
                  .frame_samples = frames.hop};
  static_assert(std::size(KernelCall{}.parameters) == limits::kernel_parameters);
  std::ranges::copy(pass.kernel->parameter_values, call.parameters);
  for (int axis = 0; axis < sweep.rank; ++axis)
    call.shape[axis] = call.sizes[axis] = sweep.axes[axis].size;
  if (task.kind == Task::Kind::slab) {
    const Round& round = task.round(graph.plan);
    call.origin[round.axis] = round.first_plane(task.slab.index);
    call.shape[round.axis] = round.planes;
    call.frame_elements = call.elements / round.thickness * round.planes;
  }
  return call;
}

}  // namespace spectrad
