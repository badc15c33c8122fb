#include "pipeline/device/job_runner.hpp"

#include <algorithm>

namespace spectrad {

void JobRunner::run_frames(const Frames& frames, Range range) {
  all_frames_ = frames;
  const Branch& root = graph_.roots[graph_.root_of[jobs_.front()->product]];
  while (range.count > 0) {
    const Count count = passes_.frames_together(root.passes, frames.part(range));
    run_branch(root, frames.part({range.first, count}), range.first, 0);
    range = {range.first + count, range.count - count};
  }
}

// `first` is the place of the frames' first among those of the jobs.
void JobRunner::run_branch(const Branch& branch, const Frames& frames, Count first,
                           std::size_t depth) const {
  const Job* job = first_job_of(branch);
  if (job == nullptr) return;
  if (!branch.is_shared()) return run_alone(branch, *job, frames, first);
  const Target target{passes_.buffers.shared[depth].get(),
                      passes_.channels_in(branch.passes.back().output).count};
  for (Count done = 0; done < frames.count; done += batch_frames()) {
    const Frames batch = frames.part({done, std::min(batch_frames(), frames.count - done)});
    if (plan_of(*job).reduces() && branch.steps.end() == std::ssize(plan_of(*job).per_frame.steps))
      run_frame_weights(*job, {first + done, batch.count});
    const Frames shared = passes_.run(branch.passes, batch, target, faults_of(*job));
    fold_together(branch, shared, first + done);
    for (const Branch& later : branch.branches) {
      if (!later.only_folds) run_branch(later, shared, first + done, depth + 1);
    }
  }
}

void JobRunner::run_alone(const Branch& branch, const Job& job, const Frames& frames,
                          Count first) const {
  const ProductPlan& plan = plan_of(job);
  for (Count done = 0; done < frames.count;) {
    Range range{first + done, std::min(batch_frames(), frames.count - done)};
    if (!plan.reduces()) {
      run_frame_weights(job, range);
      passes_.run(branch.passes, frames.part({done, range.count}), result_target(job, range.first),
                  faults_of(job));
      done += range.count;
      continue;
    }
    const Piece piece = next_piece(job, range);
    if (piece.begins)
      passes_.backend.clear(reinterpret_cast<double*>(piece.sums), sums_to_clear(piece),
                            plan.folding());
    passes_.run(
        branch.passes, frames.part({done, piece.frames.count}),
        {piece.sums, plan.sum_channels(passes_.channels.count), plan.reduction, piece.sum_frames},
        faults_of(job));
    finish_sums(job, piece.sums, piece.results);
    done += piece.frames.count;
  }
}

// They go to the results, or else wait in a buffer for the last of the values' steps.
void JobRunner::run_frame_weights(const Job& job, Range frames) const {
  const Passes& passes = graph_.products[job.product].frame_weights;
  if (passes.empty()) return;
  const ProductPlan& plan = plan_of(job);
  const Target target = plan.reduces() ? Target{passes_.buffers.weights.get(),
                                                passes_.channels_in(passes.back().output).count}
                                       : Target{weights_of(job, frames.first),
                                                plan.result_channels(passes_.task.channels.count)};
  passes_.run(passes, all_frames_.part(frames), target, faults_of(job));
}

// The later branches that only fold these frames read them once for all. A product has one open
// sum, so where the frames complete that and begin the next, the beginning waits for a second
// round.
void JobRunner::fold_together(const Branch& shared, const Frames& frames, Count first) const {
  std::array<std::vector<Piece>, 2> rounds;
  const Form& form = shared.passes.back().output;
  for (const Branch& later : shared.branches) {
    const Job* job = later.only_folds ? first_job_of(later) : nullptr;
    if (job == nullptr) continue;
    passes_.inspect(frames, form, later.passes.front().underflow, false, faults_of(*job));
    const Piece front = next_piece(*job, {first, frames.count});
    rounds[0].push_back(front);
    for (Count done = front.frames.count; done < frames.count;) {
      const Piece piece = next_piece(*job, {first + done, frames.count - done});
      rounds.at(piece.sums == front.sums ? 1 : 0).push_back(piece);
      done += piece.frames.count;
    }
  }
  for (const std::vector<Piece>& pieces : rounds) {
    for (std::size_t done = 0; done < pieces.size(); done += FoldCall::most_pieces) {
      const std::size_t count = std::min<std::size_t>(FoldCall::most_pieces, pieces.size() - done);
      fold(std::span(pieces).subspan(done, count), frames.source.data, form, first);
    }
  }
}

// `values` begin with the jobs' frame `first`.
void JobRunner::fold(std::span<const Piece> pieces, const std::byte* values, const Form& form,
                     Count first) const {
  const Count begin = std::ranges::min(pieces, {}, [](const Piece& piece) {
                        return piece.frames.first;
                      }).frames.first;
  FoldCall call{.precision = passes_.precision,
                .reals = passes_.channels_in(form).count * form.reals()};
  call.values = values + (begin - first) * call.reals * real_bytes(call.precision);
  for (const Piece& piece : pieces) {
    call.frames = std::max(call.frames, piece.frames.end() - begin);
    call.pieces[call.piece_count++] = {{piece.frames.first - begin, piece.frames.count},
                                       piece.sum_frames,
                                       plan_of(*piece.job).folding(),
                                       reinterpret_cast<double*>(piece.sums),
                                       sums_to_clear(piece)};
  }
  passes_.backend.fold(call);
  for (const Piece& piece : pieces) finish_sums(*piece.job, piece.sums, piece.results);
}

// The partial sums at the job's two ends go straight to its output, for the daemon to merge. Whole
// results that lie within these frames are summed side by side. One that reaches beyond them is
// summed in an open sum, which keeps its contents for the next frames.
JobRunner::Piece JobRunner::next_piece(const Job& job, Range frames) const {
  const ProductPlan& plan = plan_of(job);
  const JobLayout layout(plan, job, passes_.task.channels.count);
  const Count own = offset_in_task(plan.per_result.input) * plan.sum_bytes();
  const auto one_sum = [&](std::byte* sums, Range whole) {
    const Count count = std::min(frames.end(), whole.end()) - frames.first;
    return Piece{&job, {frames.first, count}, count, sums + own, frames.first == whole.first};
  };
  std::byte* output = output_ + job.output_offset;
  const Count length = job.result_frames;
  const Count tail = job.frames() - job.tail_frames;
  if (frames.first < job.head_frames) return one_sum(output + layout.head, {0, job.head_frames});
  if (frames.first >= tail) return one_sum(output + layout.tail, {tail, job.tail_frames});

  const SumPlaces& places = passes_.ring.sum_places[job.product];
  const Count result = (frames.first - job.head_frames) / length;
  const Range whole{job.head_frames + result * length, length};
  if (frames.first == whole.first && frames.count >= length) {
    const Count results =
        std::min({frames.count / length, job.results - result,
                  passes_.ring.batches[graph_.root_of[job.product]].results(plan)});
    return {&job,   {frames.first, results * length},
            length, passes_.buffers.sums.get() + places.sums,
            true,   {result, results}};
  }
  Piece piece = one_sum(passes_.buffers.open_sums.get() + places.open_sum, whole);
  if (piece.frames.end() == whole.end()) piece.results = {result, 1};
  return piece;
}

Count JobRunner::sums_to_clear(const Piece& piece) const {
  const ProductPlan& plan = plan_of(*piece.job);
  const Count results = piece.begins ? piece.frames.count / piece.sum_frames : 0;
  return results * plan.sum_channels(passes_.channels.count) * plan.sum_reals();
}

void JobRunner::finish_merged_sum(const std::byte* sums) const {
  const Job& job = *jobs_.front();
  const ProductPlan& plan = plan_of(job);
  finish_sums(job, sums + offset_in_task(plan.per_result.input) * plan.sum_bytes(), {0, 1});
}

void JobRunner::finish_sums(const Job& job, const std::byte* sums, Range results) const {
  if (results.count == 0) return;
  const ProductPlan& plan = plan_of(job);
  const Count hop = job.result_frames * job.stream_hop;
  Frames frames{dense_source(sums, Precision::dual, plan.per_result.input,
                             plan.sum_channels(passes_.channels.count)),
                results.count,
                job.first_result + results.first,
                job.first_result_sample() + results.first * hop,
                hop,
                job.result_frames,
                job.clock};
  const ProductPasses& own = graph_.products[job.product];
  const Count channels = plan.result_channels(passes_.task.channels.count);
  frames.source.gain = finishing_gain(Reduction::average, job.result_frames);
  passes_.run(own.result_weights, frames, {weights_of(job, results.first), channels},
              faults_of(job));
  frames.source.gain = finishing_gain(plan.reduction, job.result_frames);
  passes_.run(own.per_result, frames, result_target(job, results.first), faults_of(job));
}

Target JobRunner::result_target(const Job& job, Count first) const {
  const ProductPlan& plan = plan_of(job);
  Target target{results_of(job, first), plan.result_channels(passes_.task.channels.count)};
  target.integer_bytes = plan.integer_bytes;
  if (plan.integer_bytes == 0 || !plan.weights) return target;
  target.weights = weights_of(job, first);
  target.has_weights_already = plan.result_weights().has_value();
  return target;
}

void JobRunner::review_results() const {
  for (const Job* job : jobs_) {
    const ProductPlan& plan = plan_of(*job);
    if (job->results == 0 || plan.integer_bytes > 0) continue;
    const ProductPasses& own = graph_.products[job->product];
    const Count task_channels = plan.result_channels(passes_.task.channels.count);
    const Frames results{
        dense_source(results_of(*job, 0), plan.precision, plan.result, task_channels),
        job->results,
        job->first_result,
        job->first_result_sample(),
        job->result_frames * job->stream_hop,
        job->result_frames};
    if (own.settles_weights) {
      passes_.run_routine(*own.settles_weights, passes_.ring.passes[own.settling_index], results,
                          plan.result,
                          {.output = results_of(*job, 0),
                           .output_channels = task_channels,
                           .weights = weights_of(*job, 0)});
    }
    passes_.inspect(results, plan.result, own.underflow, own.can_overflow, faults_of(*job));
    if (plan.mark_bytes() == 0) continue;
    std::byte* marks = output_ + job->output_offset +
                       JobLayout(plan, *job, passes_.task.channels.count).marks +
                       offset_in_task(plan.result) * plan.mark_bytes();
    passes_.run_routine(plan.marks->routine, passes_.ring.passes[own.marks_index], results,
                        plan.result, {.output = marks, .output_channels = task_channels});
  }
}

const Job* JobRunner::first_job_of(const Branch& branch) const {
  for (const Count product : branch.products) {
    const auto found = std::ranges::lower_bound(jobs_, product, {}, &Job::product);
    if (found != jobs_.end() && (*found)->product == product) return *found;
  }
  return nullptr;
}

Count JobRunner::batch_frames() const {
  return passes_.ring.batches[graph_.root_of[jobs_.front()->product]].frames;
}

// How many of the task's channels, in values of that form, come before those in hand.
Count JobRunner::offset_in_task(const Form& form) const {
  return (passes_.channels.first - passes_.task.channels.first) * form.channels /
         graph_.plan.layout.channels;
}

std::byte* JobRunner::results_of(const Job& job, Count first) const {
  const ProductPlan& plan = plan_of(job);
  const Count channels = passes_.task.channels.count;
  return output_ + job.output_offset + JobLayout(plan, job, channels).results +
         (first * plan.result_channels(channels) + offset_in_task(plan.result)) *
             plan.result_bytes();
}

std::byte* JobRunner::weights_of(const Job& job, Count first) const {
  const ProductPlan& plan = plan_of(job);
  const Count channels = passes_.task.channels.count;
  return output_ + job.output_offset + JobLayout(plan, job, channels).weights +
         (first * plan.result_channels(channels) + offset_in_task(plan.result)) *
             plan.weight_bytes();
}

RangeFaults* JobRunner::faults_of(const Job& job) const {
  return reinterpret_cast<RangeFaults*>(output_ + job.faults_offset);
}

}  // namespace spectrad
