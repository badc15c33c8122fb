// What `detect` has a device do to each result: estimate the noise, and mark the bins above it.
#pragma once

#include <optional>

#include "pipeline/graph/axis.hpp"
#include "pipeline/graph/events.hpp"
#include "pipeline/graph/routine.hpp"
#include "pipeline/stages/detect/false_alarms.hpp"

namespace spectrad {

// A place is the number of a bin when the bins are in the order of their frequencies. The places
// are cut into stretches. Each stretch has its own estimate of the noise, from the places around
// it.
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

// How the threshold follows from the noise. It is plain data with no padding, so that it can be
// among the arguments of a routine.
struct Thresholds {
  enum class Scale : Count { power, magnitude, decibels };

  static constexpr double default_false_alarm = 1e-9;

  Scale scale = Scale::power;  // Of the results.
  double false_alarm = 0;      // Events for each bin of each result. 0 if only `above` counts.
  double above = 1;            // The least ratio of the threshold's power to the noise's.
  Count has_known_noise = 0;
  double known_noise = 0;
  Cells reference;

  // A result with fewer frames than this is short, as a segment's last one may be.
  Count least_full_frames = 0;
  Count frames_per_frame = 1;  // Each of a result's frames is itself an average of so many.

  // `model` is empty if the chain's noise has none. A short result's noise spreads further.
  Levels levels_for(const NoiseModel& model, Count frames) const;

  // The threshold as a multiple of the noise's mean power.
  double ratio_of(const Levels& levels) const;

  // The level of the faintest noise-like signal that still passes the threshold now and then, as a
  // function of the noise. Noise itself seldom reaches it.
  FromMedian raised_level(const NoiseModel& model, Count frames) const;

  double power_of(double value) const;

  bool operator==(const Thresholds&) const = default;
};

// The arguments of the routine that marks results.
struct Marking {
  // The routine's tables. The last two are those of the NoiseModel, and stay on the host.
  static constexpr int watched_table = 0;
  static constexpr int along_time_table = 1;
  static constexpr int across_bins_table = 2;

  Stretches stretches;
  Thresholds thresholds;
  Count lag_frames = 1;     // Of the NoiseModel.
  Count usual_frames = 0;   // Of a result,
  Levels usual_levels;      // and the levels for it, which are slow to find.
  Count least_samples = 0;  // That an event has to last.

  Levels levels_for(const Routine& routine, Count frames) const;
};

// All that the daemon needs to turn marks into events.
struct Detector final : EventRule, Marking {
  std::unique_ptr<EventFinder> start(Count first_id) const override;
  Count shortest_event() const override { return least_samples; }
  double power_of(double value) const { return thresholds.power_of(value); }

  std::vector<std::uint32_t> watched;  // A bit for each place.
  NoiseModel model;
  Precision precision = Precision::single;
  Axis axis;
  std::vector<double> channel_frequencies;  // What each channel adds to the axis. May be empty.
  double sample_rate = 1;

  // A frame stands for the hop around its centre, however far a filter or an overlap makes it
  // reach. That begins so many samples after its first.
  Count delay = 0;
};

}  // namespace spectrad
