// The part of `spectrad bench` that does the work of an array's channeliser, for a reader in
// another process.
#pragma once

#include "daemon/bench/run.hpp"

namespace spectrad {

void bench_channeliser(const BenchSetup& setup, Count rounds, Seconds duration);

}  // namespace spectrad
