#include "daemon/bench/bench.hpp"

#include "daemon/bench/answers.hpp"
#include "daemon/bench/bursts.hpp"
#include "daemon/bench/chains.hpp"
#include "daemon/bench/channeliser.hpp"
#include "daemon/bench/files.hpp"
#include "daemon/bench/peers.hpp"
#include "daemon/bench/pool.hpp"
#include "daemon/bench/rates.hpp"
#include "daemon/bench/recovery.hpp"
#include "daemon/bench/streams.hpp"
#include "daemon/bench/workloads.hpp"
#include "daemon/cli/summary.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

struct BenchPart {
  enum class Usual { always, on_gpu, never };  // When it runs without `--only`.

  std::string name;
  Usual usual;
  std::function<void(const BenchSetup&)> measure;
};

Words parts_asked_for(const Flags& flags, const std::vector<BenchPart>& parts) {
  if (!flags.has("only")) return {};
  Words names;
  for (const BenchPart& part : parts) names.push_back(part.name);
  Words only;
  const Setting chosen = flags.get("only");
  for (const Setting& name : chosen.items()) only.push_back(names[as_choice(name, names)]);
  return only;
}

// A part that is too large for this machine does not stop the others.
void measure_if_it_fits(const BenchPart& part, const BenchSetup& setup) try {
  part.measure(setup);
} catch (const Refusal& refusal) {
  fmt::print("\nThe part \"{}\" was left out: {}\n", part.name, refusal.what());
}

}  // namespace

void run_benchmarks(const Flags& flags) {
  const Seconds duration = flags.has("duration") ? as_duration(flags.get("duration")) : Seconds(1);
  const auto number = [&flags](const char* flag, Count usual, Count least, Count most) {
    return flags.has(flag) ? as_integer(flags.get(flag), least, most) : usual;
  };
  const Count rounds = number("rounds", 3, 1, 100);
  const Count drills = number("drills", 20, 0, 1000);
  const Count edge = number("volume", 1024, 64, 1280);
  const Count streams = number("streams", 256, 1, limits::streams);
  const Count chains = number("chains", 100, 1, 1000);

  const auto in_rounds = [=](auto* measure) {
    return [=](const BenchSetup& setup) { measure(setup, rounds, duration); };
  };
  using enum BenchPart::Usual;
  const std::vector<BenchPart> parts{
      {"rates", always, in_rounds(bench_rates)},
      {"packets", on_gpu, in_rounds(bench_packets)},
      {"striped-packets", on_gpu, in_rounds(bench_striped_packets)},
      {"files", on_gpu, in_rounds(bench_files)},
      {"sharing", on_gpu, in_rounds(bench_sharing)},
      {"antennas", on_gpu, in_rounds(bench_antennas)},
      {"channeliser", on_gpu, in_rounds(bench_channeliser)},
      {"bursts", on_gpu, in_rounds(bench_bursts)},
      {"answers", on_gpu, in_rounds(bench_answers)},
      {"peers", on_gpu, in_rounds(bench_peers)},
      {"streams", on_gpu, [=](auto& setup) { bench_streams(setup, streams, 5 * duration); }},
      {"latency", on_gpu, [=](auto& setup) { bench_latency(setup, 5 * duration); }},
      {"recovery", always,
       [=](auto& setup) {
         if (drills > 0) bench_recovery(setup, drills);
       }},
      {"workloads", on_gpu, in_rounds(bench_workloads)},
      {"arrays", on_gpu, in_rounds(bench_arrays)},
      {"chains", never, [=](auto& setup) { bench_chains(setup, chains, duration); }},
      {"pool", never, in_rounds(bench_pool)},
      {"volume", on_gpu, [=](auto& setup) { bench_volume(setup, edge, rounds, duration); }}};

  const Words only = parts_asked_for(flags, parts);
  const BenchSetup setup(flags);
  fmt::print("{}\n", summarise(setup.hardware.devices));
  if (flags.has("soak")) return soak(setup, as_duration(flags.get("soak")));
  for (const BenchPart& part : parts) {
    if (std::ranges::count(only, part.name) > 0) part.measure(setup);
    if (only.empty() && (part.usual == always || (part.usual == on_gpu && setup.on_gpu())))
      measure_if_it_fits(part, setup);
  }
}

}  // namespace spectrad
