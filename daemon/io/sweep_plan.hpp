// The key `sweep` of a radio's input.
//
// The hops of a sweep are the stream's channels, along an axis `subband`, and one sweep is one
// planar round of them. So the devices need nothing new: each chain is given the stages that
// average a hop's frames, crop its edges and join the hops. A sweep stands for the time from its
// start to the next's.
#pragma once

#include "config/input_settings.hpp"
#include "pipeline/base/clock.hpp"

namespace spectrad {

struct SweepPlan {
  double first_frequency = 0;  // Of the first hop's centre.
  double step = 0;
  Count hops = 1;
  Count dwell_samples = 1;
  Seconds period{};

  double frequency_of(Count hop) const { return first_frequency + step * static_cast<double>(hop); }
  std::string summary() const;

  bool operator==(const SweepPlan&) const = default;
};

Option sweep_option();

// Does nothing without the key `sweep`. Otherwise `take` is called once the chains are read, and
// has to give the input its source. `hop_overhead` is how long a hop usually takes beside its
// dwell.
void read_sweep(InputReader& reader, Seconds hop_overhead,
                std::function<void(const SweepPlan& plan, InputConfig& input)> take);

}  // namespace spectrad
