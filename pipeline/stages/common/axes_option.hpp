// The option `axes`, which many stages have.
#pragma once

#include "pipeline/graph/stage.hpp"

namespace spectrad {

// `help` says what the stage does to those axes, and which they are by default.
Option axes_option(std::string_view help);

AxisName as_axis(const Setting& setting);
AxisNames read_axes(const Options& options);  // Empty if none are given.

}  // namespace spectrad
