// The part of `spectrad bench` that turns spectra into a few numbers, and catches a rare pulse.
#pragma once

#include "daemon/bench/run.hpp"

namespace spectrad {

void bench_answers(const BenchSetup& setup, Count rounds, Seconds duration);

}  // namespace spectrad
