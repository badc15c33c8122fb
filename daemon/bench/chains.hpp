// Random chains such as users write, each beside the device's ceiling, to find the slow ones.
#pragma once

#include "daemon/bench/run.hpp"

namespace spectrad {

// The first so many of one seeded series.
void bench_chains(const BenchSetup& setup, Count count, Seconds duration);

}  // namespace spectrad
