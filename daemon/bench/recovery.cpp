#include "daemon/bench/recovery.hpp"

#include "daemon/cli/table.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

constexpr Count recovery_frame = 4096;
constexpr auto soak_interval = 5s;

class Drills {
 public:
  explicit Drills(BenchSetup setup, const BenchJob& job = {.frame = recovery_frame})
      : setup_(with_standby(std::move(setup))), run_(setup_, job) {
    // Every drill would be told of as an error.
    log::start(log::Style::command, log::Level::off);
  }
  Drills(const Drills&) = delete;
  Drills& operator=(const Drills&) = delete;
  ~Drills() { log::start(log::Style::command, log::Level::warning); }

  // Reads on for at least `span`, and until the first device has a standby.
  void read_for(Seconds span) {
    const Instant start = Clock::now();
    read_until(
        [&](const DeviceStatus& device) { return device.standby && Clock::now() - start >= span; });
  }

  // The longest wait for a result, from the drill until some time after the device has recovered.
  Seconds rehearse(Fault fault) {
    const DeviceStatus before = device();
    run_.service().engine().drill(before.name, fault);
    return read_until([&](const DeviceStatus& device) {
      return device.restarts > before.restarts && device.last_failure->recovery &&
             device.last_failure->ago > *device.last_failure->recovery + 50ms;
    });
  }

  DeviceStatus device() { return run_.service().health().devices.at(0); }
  SampleIndex samples() const { return samples_; }

 private:
  static BenchSetup with_standby(BenchSetup setup) {
    setup.hardware.watchdog.standby = true;
    return setup;
  }

  Seconds read_until(const std::function<bool(const DeviceStatus&)>& reached) {
    Seconds longest{};
    const Instant start = Clock::now();
    for (Instant last = start, asked = start;;) {
      samples_ = run_.read();
      run_.verify();
      const Instant now = Clock::now();
      longest = std::max<Seconds>(longest, now - std::exchange(last, now));
      if (now - asked < 10ms) continue;
      asked = now;
      if (reached(device())) return longest;
      if (now - start > 120s)
        throw std::runtime_error("the device has no standby, or did not recover");
    }
  }

  BenchSetup setup_;
  BenchRun run_;
  SampleIndex samples_ = 0;
};

// Throws if any result is missing.
std::vector<std::string> waits_after(Drills& run, Fault fault, Count drills, std::string title) {
  std::vector<double> waits;
  for (Count drill = 0; drill < drills; ++drill) {
    run.read_for(100ms);
    waits.push_back(run.rehearse(fault).count());
  }
  std::ranges::sort(waits);
  return {std::move(title), format_duration(Seconds(median(waits))),
          format_duration(Seconds(waits[divide_up(99 * drills, 100) - 1])),
          format_duration(Seconds(waits.back()))};
}

}  // namespace

void bench_recovery(const BenchSetup& setup, Count drills) {
  fmt::print(
      "\nA reader's longest wait, from a full ring, with a standby and the usual deadlines; {} "
      "each\n\n",
      plural(drills, "drill"));
  Table table{{"FAULT", "MEDIAN", "99TH", "WORST"}};
  for (const Fault fault : {Fault::hang, Fault::crash}) {
    const std::string name(fault_names.at(static_cast<std::size_t>(fault)));
    if (!setup.wants_row(name)) continue;
    Drills run(setup);
    table.push_back(waits_after(run, fault, drills, name));
  }
  // A stream that cannot wait, into a ring of the size that it has by default.
  const double pace = setup.on_gpu() ? 1e9 : 20e6;
  if (const std::string name =
          fmt::format("stall under UDP at {}, none lost", format_si(pace, "B/s"));
      setup.wants_row(name)) {
    Drills run(setup, {.feed = Feed::packets, .pace = pace, .frame = recovery_frame});
    table.push_back(waits_after(run, Fault::hang, drills, name));
  }
  print_table(table);
}

void soak(BenchSetup setup, Seconds duration) {
  Drills run(std::move(setup));
  const Instant start = Clock::now();
  Count drills = 0;
  for (Instant next = start + soak_interval; next - start <= duration; next += soak_interval) {
    run.read_for(next - Clock::now());
    run.rehearse(static_cast<Fault>(drills++ % fault_names.size()));
  }
  run.read_for(soak_interval);
  const DeviceStatus device = run.device();
  fmt::print("{} in {}, every result right and in its place; {}, {}, {} done again\n",
             format_si(static_cast<double>(run.samples()), "S"),
             format_duration(Clock::now() - start), plural(drills, "drill"),
             plural(device.restarts, "restart"), plural(device.blocks_redone, "block"));
}

}  // namespace spectrad
