// The part of `Lowering` that makes one result of many frames.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "pipeline/base/text.hpp"
#include "pipeline/graph/lowering.hpp"

namespace spectrad {
namespace {

// True if the step gives the same before a reduction as after it.
bool commutes_with_reductions(const Step& step) {
  const auto* apply = std::get_if<step::Apply>(&step);
  if (apply == nullptr) return std::holds_alternative<step::Roll>(step);
  if (!apply->live_stage.empty()) return false;
  const Operation& operation = apply->operation;
  if (operation.kind == Operation::Kind::scale) return operation.factor >= 0;
  return operation.kind == Operation::Kind::multiply && !operation.table.complex &&
         std::ranges::min(*apply->table.values) >= 0;
}

}  // namespace

void Lowering::drop_scaling() {
  std::vector<Step>& steps = recipe().steps;
  const auto* last = steps.empty() ? nullptr : std::get_if<step::Apply>(&steps.back());
  if (last != nullptr && last->operation.kind == Operation::Kind::scale &&
      last->operation.factor > 0 && last->live_stage.empty()) {
    steps.pop_back();
  }
}

void Lowering::set_length(const ReductionLength& length) {
  if (!after_transform_.empty()) throw Refusal(after_transform_.front().otherwise);
  Timing& timing = signal_.timing;
  const auto* duration = std::get_if<std::chrono::duration<double>>(&length.length);
  timing.frames = duration != nullptr ? frames_in(*duration) : std::get<Count>(length.length);
  if (timing.frames != all_frames) as_frames(signal_);  // It refuses a result that is too long.
  if (length.is_aligned) {
    if (plan_.footprint.group > 1) refuse("frames that no earlier stage takes in runs, to align");
    if (timing.frames == all_frames) refuse("a duration or a number of frames to align, not all");
    if (!timing.sample_rate.is_known()) refuse("the stream's sample_rate to align to UTC");
    const double frame_seconds = static_cast<double>(timing.hop) / timing.sample_rate;
    const double seconds = duration != nullptr
                               ? duration->count()
                               : static_cast<double>(*timing.step()) / timing.sample_rate;
    if (seconds < frame_seconds * (1 - 1e-12) || seconds > 86400) {
      refuse(fmt::format("a duration from one frame, which is {}, to one day to align",
                         format_duration(std::chrono::duration<double>(frame_seconds))));
    }
    timing.aligned_seconds = plan_.aligned_seconds = seconds;
  } else if (timing.aligned_seconds) {
    *timing.aligned_seconds *= static_cast<double>(timing.frames);
  }
  if (signal_.plain_noise && signal_.plain_noise->frames > 1) signal_.plain_noise.reset();
  if (signal_.plain_noise) signal_.plain_noise->frames = timing.frames;
}

void Lowering::reduce(Reduction reduction, const ReductionLength& length) {
  set_length(length);
  if (plan_.weights) {
    const bool has_recipe = plan_.weights->per_frame.has_value();
    if (reduction == Reduction::moments && has_recipe)
      refuse("values that are either whole or missing, and these have weights between 0 and 1");
    blank_missing_frames();
    append(weigh_frames(form_, reduction, has_recipe));
  }

  // What gives the same after the reduction is done there, once for many frames.
  std::vector<Step>& steps = plan_.per_frame.steps;
  const auto later =
      reduction == Reduction::moments
          ? steps.end()
          : std::find_if_not(steps.rbegin(), steps.rend(), commutes_with_reductions).base();
  begin_results(reduction, later - steps.begin());
}

void Lowering::reduce_with(Routine routine, const ReductionLength& length) {
  set_length(length);
  // The routine runs in one go with the steps before it, so a result must not split their frames.
  if (Count& frames = signal_.timing.frames; frames != all_frames)
    frames = round_up(frames, plan_.footprint.group);
  if (routine.channels.outputs == 2 * routine.channels.inputs) {
    begin_weights();
    plan_.weights->per_frame.reset();
  } else {
    blank_missing_frames();
    routine.nans_are_missing = std::exchange(signal_.has_weights, false);
    plan_.weights.reset();
  }
  routine.live_stage = live_name_;
  append(std::move(routine));
  begin_results(Reduction::average, std::ssize(plan_.per_frame.steps));
}

// The steps for each frame from `first_moved` on become the first of those for each result.
void Lowering::begin_results(Reduction reduction, Count first_moved) {
  std::vector<Step>& steps = plan_.per_frame.steps;
  const auto later = steps.begin() + first_moved;
  signal_.integer_bits = 0;
  form_.hop = 0;
  form_.complex |= reduction == Reduction::moments;
  plan_.per_result = {form_, {later, steps.end()}};
  steps.erase(later, steps.end());
  plan_.reduction = reduction;
  plan_.result_frames = signal_.timing.frames;
  plan_.result = form_;
  if (!plan_.weights) return;
  plan_.weights->per_result = weights_of_pairs(form_);
  if (reduction != Reduction::moments) append(weighted_results(form_, reduction));
}

Count Lowering::frames_in(std::chrono::duration<double> duration) {
  const Timing& timing = signal_.timing;
  if (!timing.sample_rate.is_known())
    remarks_.warnings.emplace_back("a duration is counted at the default sample_rate of 1");
  const double frames =
      std::round(duration.count() * timing.sample_rate / static_cast<double>(timing.hop));
  if (frames > static_cast<double>(limits::reduced_frames)) {
    throw Refusal(fmt::format("would take {:.3g} frames, and the limit is {}; \"all\" has none",
                              frames, limits::reduced_frames));
  }
  return std::max<Count>(1, static_cast<Count>(frames));
}

}  // namespace spectrad
