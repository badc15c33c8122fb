#include "pipeline/device/executor.hpp"

#include <algorithm>
#include <tuple>

#include "pipeline/device/job_runner.hpp"

namespace spectrad {
namespace {

// Frames of `hop` that begin at `first_sample`, from the input's channel `channel` on.
Source sample_source(const TaskInput& input, Count channel, Count first_sample, Count hop) {
  SampleLayout layout = input.layout;
  layout.planar *= layout.bins;  // The values of a spectrum lie as a run of samples would.
  const Count step = layout.planar == 1 ? layout.channels : 1;
  const bool broken = layout.planar > 1 && layout.channels > 1 && !input.has_one_run;
  return {.data = input.data,
          .format = layout.format,
          .scrub = layout.format.floating(),
          .base = (input.first_channel + channel) * layout.planar,
          .first = (first_sample - input.origin) * layout.bins * step,
          .frame_stride = hop * layout.bins * step,
          .element_stride = step,
          .channel_stride = layout.planar,
          .run = broken ? layout.planar : 0,
          .run_stride = layout.planar * layout.channels};
}

}  // namespace

void Executor::run(const Task& task, const Leg& leg, const TaskInput& input, std::byte* output,
                   std::byte* slab) {
  const PassGraph& graph = *rings_.at(task.stream).first;
  if (task.reads_samples() && graph.plan.scrubs()) {
    backend_.count_non_finite(sample_source(input, 0, leg.first_fresh, 0),
                              (leg.samples.end() - leg.first_fresh) * graph.plan.layout.bins,
                              task.channels.count,
                              &reinterpret_cast<OutputHeader*>(output)->non_finite_samples);
  }
  if (task.kind == Task::Kind::slab) return run_slab(task, input, output, slab);

  // Products share their passes only where their jobs have the same frames and parameters. They may
  // not, as when one product has begun later in a reload.
  const auto frames_in = [&graph](const Job* job) {
    return std::tuple(graph.root_of[job->product], job->first_sample, job->frames(),
                      job->first_frame, job->version);
  };
  std::vector<const Job*> jobs;
  jobs.reserve(task.jobs.size());
  for (const Job& job : task.jobs) jobs.push_back(&job);
  std::ranges::sort(jobs, {},
                    [&](const Job* job) { return std::pair(frames_in(job), job->product); });
  for (auto first = jobs.begin(); first != jobs.end();) {
    const auto end = std::ranges::upper_bound(first, jobs.end(), frames_in(*first), {}, frames_in);
    run_jobs(task, leg, {first, end}, input, output);
    first = end;
  }
}

void Executor::run_jobs(const Task& task, const Leg& leg, std::span<const Job* const> jobs,
                        const TaskInput& input, std::byte* output) {
  const Job& job = *jobs.front();
  LoadedRing& ring = rings_.at(task.stream);
  const std::shared_ptr<const PassGraph> graph = ring.versions->at(job.version);
  const Precision precision = graph->plan.products[job.product].precision;
  const bool has_weights = std::ranges::any_of(jobs, [&](const Job* each) {
    return graph->plan.products[each->product].weights.has_value();
  });
  const Count at_once = ring.batches[graph->root_of[job.product]].channels;
  for (Count first = task.channels.first; first < task.channels.end(); first += at_once) {
    const Range channels{first, std::min(at_once, task.channels.end() - first)};
    const PassRunner passes{backend_,
                            loader_.buffers(),
                            ring,
                            *graph,
                            task,
                            precision,
                            channels,
                            has_weights,
                            graph->plan.products[job.product].footprint.group};
    JobRunner runner(passes, jobs, output);
    if (task.kind == Task::Kind::finish) {
      runner.finish_merged_sum(input.data);
    } else {
      runner.run_frames(frames_of(passes, job, input),
                        leg.frames_of(job, graph->plan.products[job.product].footprint));
    }
    if (leg.is_last()) runner.review_results();
  }
}

void Executor::run_slab(const Task& task, const TaskInput& input, std::byte* output,
                        std::byte* slab) {
  const Job& job = task.jobs.front();
  LoadedRing& ring = rings_.at(task.stream);
  const std::shared_ptr<const PassGraph> graph = ring.versions->at(job.version);
  const ProductPlan& plan = graph->plan.products[job.product];
  const PassRunner passes{backend_, loader_.buffers(), ring,         *graph,
                          task,     plan.precision,    task.channels};
  const ProductPasses& own = graph->products[job.product];
  const Round& round = task.round(graph->plan);
  const Passes& program = own.rounds.at(task.slab.round);
  auto* faults = reinterpret_cast<RangeFaults*>(output + job.faults_offset);
  auto* doubles = reinterpret_cast<double*>(slab);

  Frames frame = task.slab.round < plan.frame_rounds()
                     ? Frames{{}, 1, job.first_frame, job.stream_sample, job.stream_hop}
                     : Frames{{},
                              1,
                              job.first_result,
                              job.stream_sample,
                              job.result_frames * job.stream_hop,
                              job.result_frames};
  if (task.reads_samples()) {
    frame.source = frames_of(passes, job, input).source;
  } else if (plan.rounds[round.source].role == Round::Role::folds) {
    frame.source = dense_source(input.data, Precision::dual, program.front().source, 1);
    frame.source.gain = finishing_gain(plan.reduction, job.result_frames);
  } else {
    frame.source = dense_source(input.data, plan.precision, program.front().source, 1);
  }
  if (round.role == Round::Role::survey) return passes.survey(program.front(), frame, doubles);

  const bool folds = round.role == Round::Role::folds;
  if (folds && task.slab.earlier_sums < 0)
    backend_.clear(doubles, round.slab_bytes() / Count{sizeof(double)}, plan.folding());
  frame = passes.run(program, frame, {slab, 1, folds ? plan.reduction : Reduction::none}, faults);
  if (&program == &own.rounds.back())
    passes.inspect(frame, program.back().output, own.underflow, own.can_overflow, faults);
}

Frames Executor::frames_of(const PassRunner& passes, const Job& job, const TaskInput& input) {
  const PassGraph& graph = passes.graph;
  const auto doubles = [&passes](LoadedTable& loaded, const DeviceTable& table) {
    return reinterpret_cast<const double*>(loaded.get(table, Precision::dual, passes.backend));
  };
  Source samples = sample_source(input, passes.channels.first - passes.task.channels.first,
                                 job.first_sample, graph.plan.products[job.product].footprint.hop);
  samples.scrub = graph.plan.scrubs();
  samples.levels = doubles(passes.ring.levels, graph.levels);
  samples.offset = graph.plan.offset;
  samples.channel_gains = doubles(passes.ring.gains, graph.gains) + passes.channels.first;
  return {samples, job.frames(), job.first_frame, job.stream_sample, job.stream_hop, 1, job.clock};
}

}  // namespace spectrad
