// The parts of `spectrad bench` in which the daemon is not busy: many slow streams, and latency.
#pragma once

#include "daemon/bench/run.hpp"

namespace spectrad {

void bench_streams(const BenchSetup& setup, Count streams, Seconds duration);
void bench_latency(const BenchSetup& setup, Seconds duration);

}  // namespace spectrad
