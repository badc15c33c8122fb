// Warnings that depend on the range of numbers that a product's precision holds: of constants, when
// the product is planned, and of values, once devices have counted them.
#pragma once

#include <string>
#include <vector>

#include "pipeline/graph/input_signal.hpp"
#include "pipeline/graph/plan.hpp"
#include "pipeline/graph/range_faults.hpp"

namespace spectrad {

// A sentence if a device would round a constant of that size to 0, to few digits or to infinity.
// `what` names the constant, and `remedy` says what to use instead.
std::optional<std::string> warn_of_constant(double size, Precision precision, std::string_view what,
                                            std::string_view remedy);

// The same for the factors of the input's `scale`.
std::optional<std::string> warn_of_scale(const InputSignal& signal, Precision precision);

// The warnings of `faults` since `earlier`. In single precision, they also advise double.
std::vector<std::string> range_warnings(const RangeFaults& faults, const RangeFaults& earlier,
                                        Precision precision);

// Single if any of the stream's products is.
Precision lowest_precision(const RingPlan& stream);

}  // namespace spectrad
