// What flows along an edge of the graph: an endless sequence of arrays of one type. A stream's
// frames, what each stage makes of them, and a product's results are all such sequences.
#pragma once

#include <map>

#include "pipeline/graph/axis_state.hpp"
#include "pipeline/graph/input_signal.hpp"
#include "pipeline/graph/primitives.hpp"
#include "pipeline/graph/reduction.hpp"

namespace spectrad {

enum class Quantity { amplitude, magnitude, power, decibels };

// Where the arrays lie in the stream. The counts are of the stream's own samples.
struct Timing {
  SampleRate sample_rate;
  Count hop = 1;     // From one frame to the next.
  Count span = 1;    // That one frame is made of.
  Count frames = 1;  // In one array: more than 1 after a reduction, and perhaps `all_frames`.

  // If set, the arrays begin at the multiples of this duration since midnight UTC. They then lie
  // unevenly, and `frames` or `hop` is only the usual number.
  std::optional<double> aligned_seconds;

  // How far the middle of the time that a frame stands for lies after the middle of its span.
  double off_centre = 0;

  // From one array to the next. It is absent if an array takes a whole segment.
  std::optional<Count> step() const {
    return frames == all_frames ? std::nullopt : std::optional(frames * hop);
  }
};

// How Gaussian noise in the stream looks by now, for as long as that can be worked out.
struct PlainNoise {
  Count hop = 1;     // From one frame to the next, in the values that were transformed.
  Count frames = 1;  // That have been averaged.
};

// What is left to know of spectra that have been summed along the tracks of dispersed pulses.
struct BandSums {
  double low_frequency = 0;  // Of the outermost bins.
  double high_frequency = 0;
  // By trial of DM: so many arrays in a row have the same value.
  std::map<double, Count> thinning;
};

struct Signal {
  std::vector<AxisState> channel_axes;     // The last one changes fastest from channel to channel.
  std::vector<AxisState> axes;             // Of one channel of a frame.
  std::vector<std::string> channel_names;  // One for each channel. If empty, the axes name them.
  bool complex = false;
  Quantity quantity = Quantity::amplitude;
  bool may_be_negative = false;  // Although they are powers or magnitudes, as after `detrend`.
  bool has_weights = false;      // Some values may be missing. See weights.hpp.
  std::string unit;
  Timing timing;

  std::optional<double> noise_bandwidth;  // Of one bin, in Hz.
  std::optional<PlainNoise> plain_noise;
  std::optional<double> flat_share;  // Behind a filter: the middle share of the band that is flat.
  // The stage, if any, that has hidden a window or a transform by which powers would be scaled.
  std::string_view hides_scaling;
  bool lacks_scaling = false;  // Its levels are those of a bare transform, and grow with the frame.
  bool is_one_sided = false;   // It holds one side of a real signal's band, which stands for both.
  int integer_bits = 0;        // If not 0, every real is a signed whole number of so many bits.
  std::optional<BandSums> band_sums;

  Count channels() const;
  std::vector<Count> shape() const;  // Of one channel.
  Grid grid() const;
  bool has_spectrum() const;

  // Its channel's name for each channel, or nothing if they have only their numbers.
  std::vector<std::string> names_of_channels() const;

  // What each channel adds to the frequencies of the frame's axis, or nothing if none adds any.
  std::vector<double> channel_frequencies() const;

  // For a stage that regroups or removes that axis.
  void lose_scaling_of(const AxisState& state, std::string_view stage);
  // The values lose their phase, so a later transform sees an envelope around 0 Hz.
  void lose_phase();
};

// The stream, cut into frames of that shape which begin `hop` samples apart.
Signal framed(const InputSignal& input, const std::vector<Count>& frame, Count hop);

// The same for a stream of spectra, with one in each frame.
Signal as_spectra(const InputSignal& input);

// The axes of such frames alone.
std::vector<AxisState> frame_axes(const InputSignal& input, const std::vector<Count>& frame);

// The arrays of `source`, each as one frame of a further chain.
Signal as_frames(Signal source);

// Makes one frame of each `count` consecutive ones, along a new first axis named "time". The new
// frames begin `hop` of the old ones apart.
Signal stacked(Signal frames, Count count, Count hop);

std::string bracketed(const std::string& unit);  // "V", but "(m/s)"

}  // namespace spectrad
