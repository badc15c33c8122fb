// The parts of `spectrad bench` whose results are as large as their samples, so that both
// directions of the link count.
#pragma once

#include "daemon/bench/run.hpp"

namespace spectrad {

// A planar array, camera frames and a volume, each beside bare copies and CuPy.
void bench_workloads(const BenchSetup& setup, Count rounds, Seconds duration);

// A complex cube in slabs, on four workers that may each take an eighth of its size.
void bench_arrays(const BenchSetup& setup, Count rounds, Seconds duration);
void bench_volume(const BenchSetup& setup, Count edge, Count rounds, Seconds duration);

}  // namespace spectrad
