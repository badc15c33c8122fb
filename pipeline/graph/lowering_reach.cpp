// The part of `Lowering` that changes which of the ring's samples a frame reads.
#include <fmt/format.h>

#include <algorithm>

#include "pipeline/graph/lowering.hpp"

namespace spectrad {
namespace {

bool is_filter(const Step& step) {
  return std::holds_alternative<Routine>(step) && std::get<Routine>(step).filter.step > 0;
}

}  // namespace

bool Lowering::has_only_filtered() const {
  const std::vector<Step>& steps = plan_.per_frame.steps;
  return reads_samples_ && !plan_.reduces() && steps.size() == earlier_stages_.size() &&
         std::ranges::all_of(steps, is_filter);
}

void Lowering::reach(Count values, Count hop_factor) {
  Recipe& frames = plan_.per_frame;
  const bool is_series = !reads_samples_ && !frames.steps.empty();
  if ((!reads_samples_ && !is_series) || plan_.reduces() ||
      !std::ranges::all_of(frames.steps, is_filter))
    throw Refusal(
        "reads the stream's samples, so it has to come before the stages that work on frames");
  for (auto step = frames.steps.rbegin(); step != frames.steps.rend(); ++step) {
    auto& filter = std::get<Routine>(*step);
    filter.shape = {values};
    values = filter.filter.inputs_for(values);
  }
  if (const Count most = is_series ? limits::series_values : limits::whole_frame_samples;
      values > most) {
    throw Refusal(fmt::format("would read {} {} for a frame, and the limit is {}; {}", values,
                              is_series ? "values" : "samples", most,
                              is_series ? "average the spectra more, or have fewer bins"
                                        : "decimate less, or give a smaller frame"));
  }
  frames.input.shape = {values};
  frames.input.hop *= hop_factor;
  plan_.footprint.span = values / values_per_sample_;
  plan_.footprint.hop *= hop_factor;
  const Count arrays = is_series ? values / std::get<Routine>(frames.steps.front()).filter.step : 0;
  signal_.timing.span = is_series ? first_timing_.span + (arrays - 1) * first_timing_.hop : values;
  signal_.timing.hop *= hop_factor;
  form_ = frames.output();
}

bool Lowering::can_give_series() const {
  const std::vector<Step>& steps = plan_.per_frame.steps;
  return !reads_samples_ && !plan_.reduces() && !plan_.weights &&
         (steps.empty() || series_end_ == steps.size() - 1);
}

void Lowering::begin_series() {
  if (signal_.has_weights)
    refuse(
        "values without weights, so neither when_missing: flag nor a stage that leaves values out");
  if (is_stacked_ || signal_.complex || signal_.timing.aligned_seconds)
    refuse("real values at even times, one result after the other: leave out frame and align");
  if (series_end_) {
    plan_.per_frame.steps.pop_back();
    form_ = plan_.per_frame.output();
    series_end_.reset();
    return;
  }
  add(as_series(form_.elements()));
}

void Lowering::end_series() {
  series_end_ = plan_.per_frame.steps.size();
  add(step::Reshape{signal_.shape(), {form_.channels / signal_.channels(), 1}});
}

void Lowering::group_frames(Count count) {
  if (plan_.reduces()) refuse("single frames: put it before the reduction");
  Footprint& footprint = plan_.footprint;
  footprint.group = std::lcm(footprint.group, count);
  if (footprint.group > limits::frame_samples / footprint.hop)
    refuse(fmt::format("runs of frames that cover at most {} samples", limits::frame_samples));
}

}  // namespace spectrad
