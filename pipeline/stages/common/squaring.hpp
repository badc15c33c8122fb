// What `power` and `cross` share: amplitudes become powers, scaled as scipy.signal.welch does.
#pragma once

#include "pipeline/graph/stage.hpp"

namespace spectrad {

enum class Scaling { none, spectrum, density };

Option scaling_option();
Scaling read_scaling(const Options& options);

// Refuses a signal that cannot be squared, or not with that scaling.
void check_squaring(const Lowering& chain, Scaling scaling);

// For a chain that has just been given the step that squares: sets the signal's quantity and unit,
// and adds the steps that scale it. `channel_axes` are those from before that step.
void finish_squaring(Lowering& chain, Scaling scaling, const std::vector<AxisState>& channel_axes);

}  // namespace spectrad
