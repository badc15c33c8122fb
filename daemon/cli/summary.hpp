// A stream and its products in words, for `check` and the start of the log.
#pragma once

#include "config/config.hpp"
#include "daemon/cli/table.hpp"
#include "daemon/engine/devices.hpp"

namespace spectrad {

std::string summarise(const std::vector<DeviceSpec>& devices);
std::string summarise(const InputSignal& signal);

// Pairs of a topic and what is true of it.
Table summarise(const ProductConfig& product, const ProductPlan& plan);

// "145.1 MHz", or "bin 12" where the axis has no unit.
std::string format_on_axis(double value, const Axis& axis);

}  // namespace spectrad
