// Reads TEMPO's polyco file, which predicts a pulsar's phase with a polynomial for each span of
// time.
#pragma once

#include "pipeline/graph/stage.hpp"
#include "pipeline/stages/fold/arguments.hpp"

namespace spectrad::stages {

// Sets the origin, the spans and the terms, and returns the table. Throws Refusal.
std::vector<double> read_polyco(const Setting& name, const OptionFile& file, PhaseFolding& folding);

}  // namespace spectrad::stages
