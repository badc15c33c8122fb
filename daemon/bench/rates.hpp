// The parts of `spectrad bench` that run one job at a time, flat out, beside its ceiling.
#pragma once

#include "daemon/bench/run.hpp"

namespace spectrad {

// Bytes a second: of bare uploads on GPUs, and of FFTW alone on the CPU.
double device_ceiling(const Hardware& hardware, Count frame, Seconds duration);

// The seconds that it takes to copy so many bytes to the GPU, and so many from it at the same time.
double bare_copies(const DeviceSpec& gpu, Count in, Count out, Seconds duration);

// Prints a table of those jobs, each beside its ceiling.
void bench_jobs(const BenchSetup& setup, const std::vector<BenchJob>& jobs, Count rounds,
                Seconds duration);

void bench_rates(const BenchSetup& setup, Count rounds, Seconds duration);
void bench_packets(const BenchSetup& setup, Count rounds, Seconds duration);
void bench_striped_packets(const BenchSetup& setup, Count rounds, Seconds duration);
void bench_antennas(const BenchSetup& setup, Count rounds, Seconds duration);
void bench_sharing(const BenchSetup& setup, Count rounds, Seconds duration);

}  // namespace spectrad
