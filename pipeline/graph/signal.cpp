#include "pipeline/graph/signal.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "pipeline/base/limits.hpp"

namespace spectrad {
namespace {

// Calls `visit(channel, axis, place)` for each channel and each of its axes, the first axis first.
template <class Visit>
void for_each_place(const Signal& signal, Visit visit) {
  const Count channels = signal.channels();
  Count stride = channels;
  for (const AxisState& state : signal.channel_axes) {
    stride /= state.axis.size;
    for (Count channel = 0; channel < channels; ++channel)
      visit(channel, state.axis, channel / stride % state.axis.size);
  }
}

// `count` times `samples`, as long as a sample index can hold that.
Count samples_in(Count count, Count samples) {
  if (count > limits::result_samples / samples) {
    throw Refusal(
        fmt::format("would cover more than {} samples of the stream", limits::result_samples));
  }
  return count * samples;
}

}  // namespace

Count Signal::channels() const {
  Count count = 1;
  for (const AxisState& state : channel_axes) count *= state.axis.size;
  return count;
}

std::vector<Count> Signal::shape() const {
  std::vector<Count> sizes;
  sizes.reserve(axes.size());
  for (const AxisState& state : axes) sizes.push_back(state.axis.size);
  return sizes;
}

Grid Signal::grid() const {
  Grid sizes{.shape = shape(), .complex = complex};
  for (const AxisState& state : channel_axes) sizes.channel_sizes.push_back(state.axis.size);
  return sizes;
}

void Signal::lose_scaling_of(const AxisState& state, std::string_view stage) {
  if (quantity == Quantity::amplitude && (state.spectrum || state.taper)) hides_scaling = stage;
}

bool Signal::has_spectrum() const {
  const auto is_spectrum = [](const AxisState& state) { return state.spectrum.has_value(); };
  return std::ranges::any_of(axes, is_spectrum) || std::ranges::any_of(channel_axes, is_spectrum);
}

// Places along several axes are joined with a dot, as in "3.I". An axis of one unnamed place, such
// as the only channel of a stream, adds nothing.
std::vector<std::string> Signal::names_of_channels() const {
  const auto has_labels = [](const AxisState& state) { return !state.axis.labels.empty(); };
  if (!channel_names.empty() || std::ranges::none_of(channel_axes, has_labels) ||
      channels() > limits::named_channels) {
    return channel_names;
  }
  std::vector<std::string> names(channels());
  for_each_place(*this, [&names](Count channel, const Axis& axis, Count place) {
    if (axis.labels.empty() && axis.size == 1) return;
    if (!names[channel].empty()) names[channel] += '.';
    names[channel] += axis.labels.empty() ? std::to_string(place) : axis.labels[place];
  });
  return names;
}

std::vector<double> Signal::channel_frequencies() const {
  std::vector<Axis> plain;
  for (const AxisState& state : channel_axes) plain.push_back(state.axis);
  if (std::ranges::count(plain, "Hz", &Axis::unit) == 0) return {};
  std::vector<double> frequencies(channels());
  for (Count channel = 0; channel < std::ssize(frequencies); ++channel)
    frequencies[channel] = frequency_of_channel(plain, channel);
  return frequencies;
}

void Signal::lose_phase() {
  may_be_negative = false;
  if (!has_spectrum()) is_one_sided = false;
  for (AxisState& state : axes) {
    state.carrier = 0;
    state.direction = 1;
    state.from_carrier = false;
  }
}

std::vector<AxisState> frame_axes(const InputSignal& input, const std::vector<Count>& frame) {
  // Without a rate, a frame of several axes is a picture and not a stretch of time.
  const bool timed = frame.size() == 1 || input.sample_rate.is_known();
  std::vector<AxisState> axes(frame.size());
  double step = 1 / input.burst_rate.value_or(input.sample_rate);
  for (std::size_t index = frame.size(); index-- > 0;) {
    axes[index].axis = timed ? Axis{"time", "s", frame[index], 0, step}
                             : Axis{"position", "px", frame[index], 0, 1};
    if (timed && input.lower_sideband) axes[index].direction = -1;
    step *= static_cast<double>(frame[index]);
  }
  // Each subband has a frequency of its own, from which the frame's frequencies count.
  axes.back().carrier = input.subband_width ? 0 : input.center_frequency;
  axes.back().direction = input.lower_sideband ? -1 : 1;
  return axes;
}

Signal framed(const InputSignal& input, const std::vector<Count>& frame, Count hop) {
  Signal signal{.axes = frame_axes(input, frame),
                .channel_names = input.channel_names,
                .complex = input.layout.format.complex,
                .has_weights = input.flags_missing,
                .unit = input.unit,
                .timing = {input.sample_rate, hop}};
  if (!signal.has_weights) signal.plain_noise = PlainNoise{hop};
  for (const Count size : frame) signal.timing.span *= size;
  for (Axis axis : input.channel_axes) {
    if (axis.name == "subband" && input.subband_width) {
      axis.unit = "Hz";
      axis.step = *input.subband_width;
      axis.start = input.center_frequency - axis.step * static_cast<double>(axis.size - 1) / 2;
    }
    signal.channel_axes.push_back({axis});
  }
  if (signal.channel_axes.empty())
    signal.channel_axes.push_back({{"channel", "", input.layout.channels}});
  if (signal.channel_axes.size() == 1)
    signal.channel_axes.front().axis.labels = std::exchange(signal.channel_names, {});
  return signal;
}

Signal as_spectra(const InputSignal& input) {
  Signal signal = framed(input, {1}, 1);
  signal.axes = {{{"frequency", "Hz", input.layout.bins, signal.axes.front().carrier,
                   input.bin_width.value()}}};
  signal.quantity = signal.complex ? Quantity::amplitude : Quantity::power;
  signal.plain_noise.reset();
  return signal;
}

Signal as_frames(Signal source) {
  Timing& timing = source.timing;
  const Count step = samples_in(timing.frames, timing.hop);
  timing.span += step - timing.hop;
  timing.hop = step;
  timing.frames = 1;
  return source;
}

Signal stacked(Signal frames, Count count, Count hop) {
  Timing& timing = frames.timing;
  for (AxisState& state : frames.axes) {
    if (state.spectrum && frames.quantity != Quantity::amplitude) state.spectrum->is_scaled = true;
  }
  if (frames.quantity != Quantity::amplitude) frames.is_one_sided = false;
  const Axis time{"time", "s", count, 0, static_cast<double>(timing.hop) / timing.sample_rate};
  frames.axes.insert(frames.axes.begin(), {time});
  timing.span += samples_in(count, timing.hop) - timing.hop;
  timing.hop *= hop;
  frames.plain_noise.reset();
  return frames;
}

std::string bracketed(const std::string& unit) {
  return unit.find_first_of("/^* ") == std::string::npos ? unit : "(" + unit + ")";
}

}  // namespace spectrad
