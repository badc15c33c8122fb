// The options `frames` and `align`, which every reduction has.
#pragma once

#include "pipeline/graph/stage.hpp"

namespace spectrad {

OptionTable reduction_options();
ReductionLength read_reduction_length(const Options& options);

}  // namespace spectrad
