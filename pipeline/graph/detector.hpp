// What `detect` has a device do to each result: estimate the noise, and mark the bins above it.
#pragma once

#include <optional>

#include "pipeline/graph/description.hpp"
#include "pipeline/graph/false_alarms.hpp"
#include "pipeline/graph/stage.hpp"

namespace spectrad {

// A result's bins in the order of their frequencies are its places. They are cut into stretches,
// each with an estimate of its own, from the places around it.
struct Stretches {
  static constexpr Count word_bits = 32;
  static constexpr Count most_cells = 1024;

  Count bins = 0;
  Count roll = 0;
  Count length = word_bits;  // Whole words.
  Range usable;              // The places where noise is as it is modelled.
  Cells reference;

  SPECTRAD_HOST_DEVICE Count count() const { return divide_up(bins, length); }
  SPECTRAD_HOST_DEVICE Count words() const { return divide_up(bins, word_bits); }
  SPECTRAD_HOST_DEVICE Count element(Count place) const {
    return place + roll < bins ? place + roll : place + roll - bins;
  }

  SPECTRAD_HOST_DEVICE Count first_cell(Count stretch) const {
    const Count width = (reference.count - 1) * reference.stride + 1;
    const Count first = stretch * length + (length - width) / 2;
    const Count last = usable.first + usable.count - width;
    return first < usable.first ? usable.first : first > last ? last : first;
  }

  // A channel's marks are each stretch's noise as a double, and then a bit for each place.
  SPECTRAD_HOST_DEVICE Count hits_offset() const { return count() * Count{sizeof(double)}; }
  SPECTRAD_HOST_DEVICE Count mark_bytes() const {
    return hits_offset() + divide_up(words(), 2) * Count{sizeof(double)};
  }

  bool operator==(const Stretches&) const = default;
};

// A level in a result's own unit, as a function of the median.
struct FromMedian {
  double factor = 1;
  double offset = 0;

  SPECTRAD_HOST_DEVICE double operator()(double median) const { return median * factor + offset; }
};

struct Levels {
  FromMedian noise;
  FromMedian threshold;
};

struct Detector {
  enum class Scale : std::uint8_t { power, magnitude, decibels };

  Stretches stretches;
  std::vector<std::uint32_t> watched;  // A bit for each place.
  Scale scale = Scale::power;
  std::optional<double> false_alarm;
  double above = 1;  // A ratio of powers.
  std::optional<double> known_noise;
  NoiseModel model;  // Empty if the chain's noise has none.
  Count least_samples = 0;
  Axis axis;

  // A segment's last result may be short of frames, and its noise then spreads further.
  Levels levels_for(Count frames, bool is_short = false) const;
  double power_of(double value) const;

  // The threshold as a multiple of the noise's mean power.
  double threshold_ratio(Count frames, bool is_short = false) const;

  // The level of the faintest noise-like signal that still passes the threshold now and then, as a
  // function of the noise. Noise itself seldom reaches it.
  FromMedian raised_level(Count frames, bool is_short) const;

  bool operator==(const Detector&) const = default;
};

struct AxisState;

// What the stages before `detect` have made.
struct Detectable {
  const AxisState& state;
  Detector::Scale scale;
  bool has_plain_noise;
  Count hop;  // In the values that frames are made of.
  Count result_frames;
  double sample_rate;
  bool is_zoomed;
};

// Throws Refusal, with a message that continues the stage's name.
Detector plan_detector(const stage::Detect& detect, const Detectable& spectrum);

}  // namespace spectrad
