// The part of `spectrad bench` that searches a filterbank for bursts, as a multiple of real time.
#pragma once

#include "daemon/bench/run.hpp"

namespace spectrad {

void bench_bursts(const BenchSetup& setup, Count rounds, Seconds duration);

}  // namespace spectrad
