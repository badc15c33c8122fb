// Warnings that depend on the range of numbers that a product's precision holds: of constants, when
// the product is planned, and of values, once devices have counted them.
#pragma once

#include <string>
#include <vector>

#include "pipeline/graph/chain.hpp"
#include "pipeline/graph/range_faults.hpp"

namespace spectrad {

// One sentence for each constant that a device would round to 0, to few digits or to infinity: the
// input's scale, a table, a kernel's parameter, or a factor that a stage derives.
std::vector<std::string> unfit_constants(const InputSignal& signal, const Chain& chain,
                                         const ProductPlan& plan);

// The warnings of `faults` since `earlier`. In single precision, they also advise double.
std::vector<std::string> range_warnings(const RangeFaults& faults, const RangeFaults& earlier,
                                        Precision precision);

// Single if any of the stream's products is.
Precision lowest_precision(const RingPlan& stream);

}  // namespace spectrad
