// The benchmarks. Each runs a daemon inside this process, and prints the rate that it reaches
// beside the ceiling that the hardware gives in the same minute.
#pragma once

#include "daemon/cli/flags.hpp"

namespace spectrad {

// Takes the flags of `spectrad bench`. Throws Refusal if one of them is wrong.
void run_benchmarks(const Flags& flags);

}  // namespace spectrad
