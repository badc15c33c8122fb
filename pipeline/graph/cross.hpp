// The channels that `cross` makes, and their names.
#pragma once

#include <string>
#include <vector>

#include "pipeline/graph/input_signal.hpp"
#include "pipeline/graph/stage.hpp"

namespace spectrad {

// Throws Refusal, with a message that continues the stage's name.
std::vector<Pair> choose_pairs(const stage::Cross& cross, Count channels);

std::vector<std::string> name_pairs(const std::vector<Pair>& pairs, const InputSignal& signal);

}  // namespace spectrad
