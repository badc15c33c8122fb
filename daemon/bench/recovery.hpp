// The part of `spectrad bench` that rehearses faults at full rate, with a standby.
#pragma once

#include "daemon/bench/run.hpp"

namespace spectrad {

// Prints how long a reader waits after each of so many hangs and crashes.
void bench_recovery(const BenchSetup& setup, Count drills);

// Rehearses every fault in turn, one every few seconds, and throws if any result suffers.
void soak(BenchSetup setup, Seconds duration);

}  // namespace spectrad
