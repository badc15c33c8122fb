// `spectrad bench --only pool`: a pool of one and of two daemons, beside its broker's own rate.
#pragma once

#include "daemon/bench/run.hpp"

namespace spectrad {

// Starts a nats-server of its own, from the PATH.
void bench_pool(const BenchSetup& setup, Count rounds, Seconds duration);

}  // namespace spectrad
