// Reads a stream's `observation`.
#pragma once

#include "pipeline/base/options.hpp"
#include "pipeline/graph/observation.hpp"

namespace spectrad {

const OptionTable& observation_options();

// What the setting gives takes the place of what `known` has. Throws Refusal.
Observation read_observation(const Setting& setting, Observation known);

}  // namespace spectrad
