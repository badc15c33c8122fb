// The events of `detect` against fixed limits. They need no estimate of the noise, so the devices
// leave no marks, and the daemon compares the results themselves.
#pragma once

#include "pipeline/graph/axis.hpp"
#include "pipeline/graph/events.hpp"
#include "pipeline/graph/table.hpp"

namespace spectrad::stages {

struct LimitRule final : EventRule {
  std::unique_ptr<EventFinder> start(Count first_id) const override;
  Count shortest_event() const override { return least_samples; }
  std::span<const double> limits(Count channel) const override;

  Values levels;  // From `Mask::limits_for`.
  Axis axis;
  std::vector<double> channel_frequencies;  // What each channel adds to the axis. May be empty.
  Precision precision = Precision::single;
  double decibels = 0;    // In a factor of ten of the values. It is 0 if they are decibels.
  double hysteresis = 0;  // In dB.
  double sample_rate = 1;
  Count least_samples = 0;  // That an event has to last.
  Count delay = 0;          // From a result's first sample to the first that it stands for.
};

}  // namespace spectrad::stages
