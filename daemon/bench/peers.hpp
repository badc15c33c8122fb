// The part of `spectrad bench` that runs other tools on the same samples, and compares results.
#pragma once

#include "daemon/bench/run.hpp"

namespace spectrad {

void bench_peers(const BenchSetup& setup, Count rounds, Seconds duration);

}  // namespace spectrad
