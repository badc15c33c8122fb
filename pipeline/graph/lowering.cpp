#include "pipeline/graph/lowering.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "pipeline/base/setting.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/graph/number_range.hpp"

namespace spectrad {
namespace {

// True if the step can be done on the slabs of a frame, perhaps in several rounds.
bool works_on_slabs(const Step& step) {
  if (const auto* apply = std::get_if<step::Apply>(&step))
    return apply->operation.kind != Operation::Kind::dither_and_round;
  return !std::holds_alternative<step::Reshape>(step) &&
         !std::holds_alternative<step::Pairs>(step) && !std::holds_alternative<Routine>(step);
}

bool only_moves_values(const Step& step, const Form& form) {
  if (const auto* slice = std::get_if<step::Slice>(&step))
    return slice->kept.end() <= form.shape[slice->axis];
  if (const auto* routine = std::get_if<Routine>(&step))
    return routine->name == "gather_rows" || routine->name == "blank_missing";
  return std::holds_alternative<step::Roll>(step) || std::holds_alternative<step::Reshape>(step);
}

// Of a frame in all channels. Before its size is checked, that may not fit an integer.
double values_in(const Form& form) {
  return static_cast<double>(form.elements()) * static_cast<double>(form.channels);
}

AxisPlace find_by_name(const Signal& signal, const std::string& name) {
  std::vector<AxisPlace> found;
  Words known;
  for (const auto* axes : {&signal.channel_axes, &signal.axes}) {
    for (int index = 0; index < std::ssize(*axes); ++index) {
      if (lower_case(known.emplace_back((*axes)[index].axis.name)) == lower_case(name))
        found.push_back({axes == &signal.channel_axes, index});
    }
  }
  if (found.empty())
    throw Refusal(fmt::format("has no axis named {}{}", in_quotes(name), suggest(name, known)));
  if (found.size() > 1) {
    throw Refusal(fmt::format("has {} axes named {}; give the number of the one that is meant",
                              found.size(), in_quotes(name)));
  }
  return found.front();
}

}  // namespace

Lowering::Lowering(const InputSignal& stream, Signal signal, ProductPlan plan, bool reads_samples)
    : stream_(&stream),
      signal_(std::move(signal)),
      plan_(std::move(plan)),
      form_{.shape = signal_.shape(),
            .complex = signal_.complex,
            .channels = signal_.channels(),
            .hop = plan_.footprint.hop * (reads_samples ? stream.layout.bins : 1)},
      first_timing_(signal_.timing),
      values_per_sample_(form_.hop / plan_.footprint.hop),
      is_stacked_(!signal_.axes.empty() && signal_.axes.front().axis.name == "time"),
      reads_samples_(reads_samples && !stream.bin_width),
      largest_(form_.elements()),
      fullest_(form_) {
  plan_.per_frame = {form_};
  plan_.result = form_;
  plan_.can_be_cut = form_.shape.size() > 1 && values_per_sample_ == 1;
  if (signal_.has_weights) plan_.weights.emplace();
}

void Lowering::refuse(const std::string& needed) const {
  const char* values = signal_.complex ? "complex values" : "real values";
  if (signal_.quantity == Quantity::power) {
    const bool is_crossed = form_.groups < plan_.per_frame.input.channels;
    values = !signal_.may_be_negative ? "powers" : is_crossed ? "cross-powers" : "detrended powers";
  }
  if (signal_.quantity == Quantity::decibels) values = "decibels";
  throw Refusal(
      fmt::format("got {} of shape {}, and needs {}", values, format_shape(form_.shape), needed));
}

void Lowering::need_levels() const {
  const Quantity quantity = signal_.quantity;
  if (quantity == Quantity::power && signal_.may_be_negative)
    refuse("values from 0 up: put magnitude before it");
  if (signal_.may_be_negative || signal_.complex ||
      (quantity != Quantity::power && quantity != Quantity::magnitude)) {
    refuse(
        "powers or magnitudes: put power or magnitude before it, or say which is a kernel's "
        "output");
  }
}

bool Lowering::check_constant(double size, std::string_view what, std::string_view remedy) {
  const std::optional<std::string> warning = warn_of_constant(size, precision(), what, remedy);
  if (warning) remarks_.warnings.push_back(*warning);
  return !warning;
}

std::vector<AxisPlace> Lowering::find_axes(const AxisNames& names) const {
  const Count rank = std::ssize(signal_.axes);
  if (names.empty() && rank == 0) refuse("a frame that has an axis");
  std::vector<AxisPlace> places;
  for (int index = 0; names.empty() && index < rank; ++index) places.push_back({false, index});
  for (const AxisName& name : names) {
    const Count* number = std::get_if<Count>(&name);
    if (number != nullptr && (*number < -rank || *number >= rank))
      refuse(fmt::format("an axis {}, counting from 0", *number));
    const AxisPlace place = number != nullptr
                                ? AxisPlace{false, static_cast<int>((*number + rank) % rank)}
                                : find_by_name(signal_, std::get<std::string>(name));
    if (std::ranges::count(places, place) > 0) {
      throw Refusal(fmt::format("names axis {} twice", number != nullptr
                                                           ? std::to_string(place.index)
                                                           : in_quotes(std::get<1>(name))));
    }
    places.push_back(place);
  }
  return places;
}

void Lowering::along(const AxisNames& names,
                     const std::function<void(const std::vector<int>&)>& lower) {
  const std::vector<AxisPlace> places = find_axes(names);
  std::vector<AxisState>& channel_axes = signal_.channel_axes;
  std::vector<AxisState>& axes = signal_.axes;
  auto first_moved = static_cast<int>(channel_axes.size());
  for (const AxisPlace& place : places) {
    if (place.is_of_channels) first_moved = std::min(first_moved, place.index);
  }
  const auto moved = static_cast<int>(channel_axes.size()) - first_moved;
  std::vector<int> indices;
  indices.reserve(places.size());
  for (const AxisPlace& place : places)
    indices.push_back(place.index + (place.is_of_channels ? -first_moved : moved));
  if (moved == 0) return lower(indices);

  if (!after_transform_.empty()) refuse("only the frame's axis, for the stage before it");
  if (moved + std::ssize(axes) > limits::frame_axes) {
    refuse(fmt::format("at most {} axes from the channel axis {} to the frame's last",
                       limits::frame_axes, in_quotes(channel_axes[first_moved].axis.name)));
  }
  axes.insert(axes.begin(), channel_axes.begin() + first_moved, channel_axes.end());
  channel_axes.resize(first_moved);
  add(step::Reshape{signal_.shape(), {form_.channels / signal_.channels(), 1}});
  lower(indices);
  channel_axes.insert(channel_axes.end(), axes.begin(), axes.begin() + moved);
  axes.erase(axes.begin(), axes.begin() + moved);
  signal_.channel_names.clear();
  add(step::Reshape{signal_.shape(), {1, signal_.channels() / form_.channels}});
}

void Lowering::add(Step step) {
  std::visit(
      [this](auto& each) {
        if constexpr (requires { each.live_stage; }) each.live_stage = live_name_;
      },
      step);
  if (plan_.weights) follow_with_weights(step);
  append(std::move(step));
}

void Lowering::append(Step step) {
  if (!only_moves_values(step, form_)) signal_.integer_bits = 0;
  form_ = form_after(std::move(form_), step);
  signal_.complex = form_.complex;
  largest_ = std::max(largest_, form_.elements());
  fullest_ = std::max(fullest_, form_, [](const Form& one, const Form& other) {
    return values_in(one) < values_in(other);
  });
  if (!works_on_slabs(step)) need_whole_frames();
  check_size();
  const bool transforms = std::holds_alternative<step::Transform>(step);
  recipe().steps.push_back(std::move(step));
  plan_.result = form_;
  if (!transforms) return;
  for (Deferred& deferred : std::exchange(after_transform_, {})) {
    std::swap(live_name_, deferred.live_name);
    deferred.lower(*this);
    std::swap(live_name_, deferred.live_name);
  }
}

void Lowering::after_transform(std::function<void(Lowering&)> lower, std::string otherwise) {
  after_transform_.push_back({std::move(lower), live_name_, std::move(otherwise)});
}

void Lowering::begin_weights() {
  blank_missing_frames();
  if (!plan_.weights) plan_.weights.emplace();
  signal_.has_weights = has_blanked_ = true;
}

// Frames are blanked as late as they can be, so that the steps before that can still be fused.
void Lowering::follow_with_weights(Step& step) {
  if (form_after(form_, step).groups < form_.groups) blank_missing_frames();
  if (!has_blanked_) return;
  std::visit(
      [](auto& each) {
        if constexpr (requires { each.nans_are_missing; }) each.nans_are_missing = true;
      },
      step);
  std::optional<Recipe>& weights = weight_recipe();
  if (leaves_out_missing(step)) {
    if (!weights) {
      weights = recipe();
      weights->steps.emplace_back(substitute(form_, Substitution::presence));
    }
    if (std::get<Routine>(step).name == "matrix_product")
      append(substitute(form_, Substitution::zero_for_missing));
  }
  // A step that reads a reduction's pairs of sums only does to the values what has been done to the
  // weights already.
  if (weights && weights->output().channels == form_.channels) weights_after(step, *weights);
}

void Lowering::blank_missing_frames() {
  if (!plan_.weights || std::exchange(has_blanked_, true)) return;
  append(blank_missing(form_, plan_.footprint.span, plan_.per_frame.input.channels));
}

void Lowering::read_pairs() {
  has_blanked_ = true;
  form_.channels = form_.groups = 2 * form_.channels;
  plan_.per_frame = {form_};
  plan_.weights->per_frame = weights_of_pairs(form_);
  append(values_of_pairs(form_));
}

Count Lowering::integer_bytes() const {
  return plan_.marks ? 0 : divide_up(signal_.integer_bits, 8);
}

ProductPlan Lowering::finished_plan() const {
  if (!after_transform_.empty()) throw Refusal(after_transform_.front().otherwise);
  Lowering finished = *this;
  finished.blank_missing_frames();
  finished.plan_.integer_bytes = integer_bytes();
  if (integer_bytes() == 0) return finished.plan_;
  finished.need_whole_frames();
  finished.check_size();
  // Each part of a complex integer has a weight. The padding of a slice repeats the first.
  if (plan_.weights && form_.complex && finished.weight_recipe()) {
    std::vector<Step>& steps = finished.weight_recipe()->steps;
    steps.insert(steps.end(), {step::Reshape{{form_.elements(), 1}}, step::Slice{1, {0, 2}}});
  }
  return finished.plan_;
}

void Lowering::find_events(Routine marks, Count mark_bytes, std::shared_ptr<const EventRule> rule) {
  plan_.marks = {std::move(marks), mark_bytes};
  plan_.event_rule = std::move(rule);
}

void Lowering::begin_stage(std::string live_name, std::string_view next_stage) {
  live_name_ = std::move(live_name);
  next_stage_ = next_stage;
}

void Lowering::end_stage(std::string_view name) {
  if (signal_.shape() != form_.shape || signal_.channels() != form_.channels)
    throw std::logic_error(fmt::format("the axes that {} gives do not match its steps", name));
  earlier_stages_.push_back(name);
}

void Lowering::branch(const std::string& name, bool may_fuse) {
  plan_.name = name;
  plan_.may_fuse = may_fuse;
  plan_.marks.reset();
  plan_.event_rule.reset();
  remarks_ = {};
}

Lowering Lowering::behind_ring(Signal frames, ProductPlan plan) const {
  Lowering next(*stream_, std::move(frames), std::move(plan), false);
  next.earlier_stages_ = earlier_stages_;
  if (next.signal_.has_weights) next.read_pairs();
  return next;
}

void Lowering::need_whole_frames() {
  needs_whole_frames_ = true;
  plan_.can_be_cut = false;
}

void Lowering::check_size() const {
  if (form_.channels > limits::channels) {
    throw Refusal(
        fmt::format("gives {} channels, and the limit is {}", form_.channels, limits::channels));
  }
  if (!needs_whole_frames_) return;
  const Count together = fullest_.channels / form_.groups;
  if (together > 1 && fullest_.elements() > limits::mixed_values / together) {
    throw Refusal(fmt::format(
        "has {} values in each of {} channels or pairs, and where channels are mixed the limit is "
        "{} in all",
        fullest_.elements(), together, limits::mixed_values));
  }
  if (largest_ <= limits::whole_frame_samples) return;
  throw Refusal(fmt::format(
      "has frames of {} values, and those past {} are cut into slabs, which rules out reshape, "
      "kurtosis and all that filters or mixes channels",
      largest_, limits::whole_frame_samples));
}

}  // namespace spectrad
