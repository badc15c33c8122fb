// `spectrad process` on a file in the page cache, beside bare reads of it.
#pragma once

#include "daemon/bench/run.hpp"

namespace spectrad {

void bench_files(const BenchSetup& setup, Count rounds, Seconds duration);

}  // namespace spectrad
