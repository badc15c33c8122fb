// Takes the frames of some jobs through the branches of the pass graph, and into the jobs' outputs.
// The jobs have the same frames and the same root, so what their products share runs once.
#pragma once

#include "pipeline/device/pass_runner.hpp"

namespace spectrad {

class JobRunner {
 public:
  // `jobs` are in the order of their products. `output` is that of the whole task.
  JobRunner(const PassRunner& passes, std::span<const Job* const> jobs, std::byte* output)
      : passes_(passes), graph_(passes.graph), jobs_(jobs), output_(output) {}

  // Computes a range of the jobs' frames, of which `frames` describes all. Ranges have to come in
  // order, and with no other task between, since a sum may be left open for the next.
  void run_frames(const Frames& frames, Range range);

  // For a finishing task: makes the job's one result of the sums at that address.
  void finish_merged_sum(const std::byte* sums) const;

  // Settles the weights of the jobs' whole results, looks for values out of range in them, and
  // marks them for events.
  void review_results() const;

 private:
  // Consecutive frames of a job that fold into one sum, or into several whole ones.
  struct Piece {
    const Job* job;
    Range frames;
    Count sum_frames;
    std::byte* sums;
    bool begins;    // Its sums have to be cleared first.
    Range results;  // Those of the job's whole results that it completes.
  };

  const Job* first_job_of(const Branch& branch) const;
  const ProductPlan& plan_of(const Job& job) const { return graph_.plan.products[job.product]; }
  Count batch_frames() const;
  Count offset_in_task(const Form& form) const;
  std::byte* results_of(const Job& job, Count first) const;
  std::byte* weights_of(const Job& job, Count first) const;
  Target result_target(const Job& job, Count first) const;
  RangeFaults* faults_of(const Job& job) const;

  void run_branch(const Branch& branch, const Frames& frames, Count first, std::size_t depth) const;
  void run_alone(const Branch& branch, const Job& job, const Frames& frames, Count first) const;
  void run_frame_weights(const Job& job, Range frames) const;
  void fold_together(const Branch& shared, const Frames& frames, Count first) const;
  void fold(std::span<const Piece> pieces, const std::byte* values, const Form& form,
            Count first) const;
  Piece next_piece(const Job& job, Range frames) const;
  Count sums_to_clear(const Piece& piece) const;
  void finish_sums(const Job& job, const std::byte* sums, Range results) const;

  const PassRunner& passes_;
  const PassGraph& graph_;
  std::span<const Job* const> jobs_;
  std::byte* output_;
  Frames all_frames_;  // Of the jobs, as the root reads them.
};

}  // namespace spectrad
