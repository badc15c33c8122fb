#include "daemon/bench/chains.hpp"

#include <bit>
#include <cmath>
#include <random>

#include "daemon/bench/rates.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/graph/fusion.hpp"

namespace spectrad {
namespace {

constexpr Count least_frame = 100;
constexpr Count most_frame = 1 << 22;
constexpr Count most_result_values = 1 << 24;
constexpr Count chains_per_ceiling = 10;

// The standard fixes this generator's numbers, but not those of its distributions.
class Dice {
 public:
  Count below(Count end) { return static_cast<Count>(numbers_() % end); }
  bool one_in(Count times) { return below(times) == 0; }

  // Evenly on a logarithmic scale.
  Count between(Count least, Count most) {
    const double ratio = static_cast<double>(most) / static_cast<double>(least);
    return std::llround(static_cast<double>(least) *
                        std::pow(ratio, static_cast<double>(below(1001)) / 1000));
  }

 private:
  std::mt19937 numbers_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
};

// Most are powers of two or round numbers, and a few are whatever a sample rate has given.
Count draw_frame(Dice& dice) {
  Count frame = dice.between(least_frame, most_frame);
  if (dice.one_in(10)) return frame;
  if (dice.one_in(2)) return static_cast<Count>(std::bit_ceil<std::uint64_t>(frame));
  while (frame % 4 != 0 || !has_only_small_factors(frame)) ++frame;
  return frame;
}

BenchJob draw_job(Dice& dice) {
  constexpr std::array formats{"ci8", "ci8", "ci16", "ri8", "ri16", "cf32"};
  constexpr std::array overlap_percents{0, 0, 25, 50, 50, 67, 75};
  BenchJob job{.frame = draw_frame(dice)};
  job.overlap = job.frame * overlap_percents.at(dice.below(overlap_percents.size())) / 100;
  job.format = formats.at(dice.below(formats.size()));
  job.channels = dice.one_in(2) ? 1 : dice.between(2, 256);
  job.channels = std::min(job.channels, most_result_values / job.frame);
  job.detrends = dice.one_in(5);
  if (job.channels == 2 && dice.one_in(2)) job.ending = BenchEnding::stokes;
  if (job.ending == BenchEnding::powers && dice.one_in(5)) job.reduction = "max";
  // As docs/performance.md advises for large sums.
  job.ring_bytes = std::clamp(512 * job.frame * job.channels, job.ring_bytes, 4 * GiB);
  // A result's samples then take a small part of the measurement.
  job.averaged_frames = std::clamp<Count>(GiB / job.frame / job.channels, 256, 4096);
  return job;
}

}  // namespace

void bench_chains(const BenchSetup& setup, Count count, Seconds duration) {
  // Rows are printed as they come, since all of them take minutes.
  const auto print_row = [](const auto&... cells) {
    fmt::print("{:<4} {:<56} {:<8} {:<10} {:<10} {:<7} {}\n", cells...);
  };
  fmt::print("\nRandom chains from shared memory, for {} each\n\n", format_duration(duration));
  print_row("", "CHAIN", "FACTORS", "RATE", "CEILING", "RATIO", "COMPUTING");
  Dice dice;
  double ceiling = 0;
  Count failures = 0;
  for (Count index = 0, measured = 0; index < count; ++index) {
    const BenchJob job = draw_job(dice);
    if (!setup.wants_row(job.name())) continue;
    // A GPU's ceiling is its link, whatever the frame.
    if (measured++ % chains_per_ceiling == 0 || !setup.on_gpu())
      ceiling = device_ceiling(setup.hardware, job.frame, duration);
    try {
      const BenchRun::Rate rate = BenchRun(setup, job).measure(duration);
      const double bytes = rate.per_second * setup.signal(job).layout.bytes_per_sample();
      print_row(index + 1, job.name(), has_only_small_factors(job.frame) ? "2, 3, 5" : "others",
                format_si(bytes, "B/s"), format_si(ceiling, "B/s"), percent(bytes / ceiling),
                percent(rate.per_second / rate.per_device_second));
    } catch (const std::runtime_error& error) {
      fmt::print("{:<4} {} has failed: {}\n", index + 1, job.name(), error.what());
      ++failures;
    }
  }
  if (failures > 0) throw std::runtime_error(plural(failures, "chain") + " failed");
}

}  // namespace spectrad
