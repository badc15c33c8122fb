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
  const Words parts{"rates",           "sharing",   "peers",  "streams", "latency",
                    "recovery",        "workloads", "volume", "pool",    "packets",
                    "striped-packets", "files",     "arrays", "chains",  "antennas",
                    "channeliser",     "bursts",    "answers"};
  Words only;
  if (flags.has("only")) {
    const Setting chosen = flags.get("only");
    for (const Setting& part : chosen.items()) only.push_back(parts[as_choice(part, parts)]);
  }
  const BenchSetup setup(flags);
  fmt::print("{}\n", summarise(setup.hardware.devices));
  const auto wanted = [&only](std::string_view part, bool by_default) {
    return only.empty() ? by_default : std::ranges::count(only, part) > 0;
  };
  if (flags.has("soak")) return soak(setup, as_duration(flags.get("soak")));

  const bool gpu = setup.on_gpu();
  for (const auto& [part, measure] : {std::pair("rates", &bench_rates),
                                      {"packets", &bench_packets},
                                      {"striped-packets", &bench_striped_packets},
                                      {"files", &bench_files},
                                      {"sharing", &bench_sharing},
                                      {"antennas", &bench_antennas},
                                      {"channeliser", &bench_channeliser},
                                      {"bursts", &bench_bursts},
                                      {"answers", &bench_answers}}) {
    if (wanted(part, gpu || measure == &bench_rates)) measure(setup, rounds, duration);
  }
  if (wanted("peers", gpu)) bench_peers(setup, rounds, duration);
  if (wanted("streams", gpu)) bench_streams(setup, streams, 5 * duration);
  if (wanted("latency", gpu)) bench_latency(setup, 5 * duration);
  if (wanted("recovery", true) && drills > 0) bench_recovery(setup, drills);
  if (wanted("workloads", gpu)) bench_workloads(setup, rounds, duration);
  if (wanted("arrays", gpu)) bench_arrays(setup, rounds, duration);
  if (wanted("chains", false)) bench_chains(setup, chains, duration);
  if (wanted("pool", false)) bench_pool(setup, rounds, duration);
  if (!wanted("volume", gpu)) return;
  try {
    bench_volume(setup, edge, rounds, duration);
  } catch (const Refusal& refusal) {
    if (!only.empty()) throw;
    fmt::print("\nThe volume was left out: {}; --volume gives a smaller one\n", refusal.what());
  }
}

}  // namespace spectrad
