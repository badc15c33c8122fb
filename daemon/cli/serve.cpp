// `spectrad serve`: the daemon's life, from the start-up summary to the last result.
#include <fmt/format.h>
#include <systemd/sd-daemon.h>

#include <csignal>
#include <cstring>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/signals.hpp"
#include "daemon/cli/summary.hpp"
#include "daemon/service/rate_log.hpp"
#include "daemon/service/service.hpp"
#include "pipeline/plan/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

void notify(const std::string& state) {
  ::sd_notify(0, state.c_str());
}

void log_summary(const Config& config, const Service& service) {
  const Health health = service.health();
  for (std::size_t index = 0; index < config.streams.size(); ++index) {
    const StreamConfig& stream = config.streams[index];
    const StreamHealth& live = health.streams.at(index);
    log::info("{}: input {} {}: {}; ring of {}", live.name, live.input_kind, live.input_location,
              summarise(stream.input.signal), format_bytes(stream.plan.ring_bytes));
    for (std::size_t product = 0; product < stream.products.size(); ++product) {
      const Description& description = stream.products[product].description;
      std::vector<std::string> facts;
      for (const auto& fact : summarise(description, stream.plan.products[product])) {
        facts.push_back(fact[0] + " " + fact[1]);
      }
      log::info("{}: {}", description.name(), fmt::join(facts, "; "));
      if (stream.products[product].outputs.empty())
        log::warning("{}: has no outputs", description.name());
    }
    for (const OutputHealth& output : live.outputs) {
      log::info("{}/{}: output {} {}", live.name, output.product, output.kind, output.location);
    }
  }
  if (service.control()) log::info("drills through {}", service.control()->path().native());
  if (const std::optional<Address> http = service.http_address()) {
    log::info("health at http://{}/healthz", http->text());
  } else {
    log::info("no health endpoint, since the configuration has no \"http\"");
  }
}

void start(Service& service) {
  Instant next_report = Clock::now() + 1s;
  service.start([&](Count done, Count total) {
    if (Clock::now() < next_report) return;
    next_report += 1s;
    const std::string progress =
        fmt::format("allocating memory: {} of {}", format_bytes(done), format_bytes(total));
    log::info("{}", progress);
    notify("EXTEND_TIMEOUT_USEC=60000000\nSTATUS=" + progress);
  });
}

// Returns when it is time to stop.
void watch(Service& service, Seconds rates_interval, const ServeHooks& hooks) {
  RateLog rates(rates_interval);
  const Duration tick = to_duration(std::clamp<Seconds>(rates_interval / 4, 10ms, 250ms));
  std::string told;
  bool ready = false;
  while (!hooks.should_stop || !hooks.should_stop()) {
    if (const std::optional<int> signal = wait_for_signal(ready ? tick : 5ms)) {
      if (*signal != SIGHUP) return log::info("stopping on SIG{}", ::sigabbrev_np(*signal));
      log::warning("ignoring SIGHUP: a new configuration needs a restart");
    }
    service.engine().throw_if_failed();
    const Health health = service.health();
    rates.update(health);
    if (const std::string status =
            fmt::format("STATUS={}{}{}", health.status, health.problems.empty() ? "" : ": ",
                        fmt::join(health.problems, "; "));
        std::exchange(told, status) != status) {
      notify(printable(status));
    }
    if (!ready && health.serving()) {
      ready = true;
      notify("READY=1");
      log::info("ready");
      if (hooks.on_ready) hooks.on_ready(service);
    }
  }
}

void drain(Service& service, Seconds timeout) {
  notify("STOPPING=1\nSTATUS=finishing what was received");
  service.stop_inputs();
  const Instant deadline = Clock::now() + to_duration(timeout);
  while (!service.wait_until_done(50ms)) {
    if (Clock::now() < deadline && wait_for_signal(0s).value_or(SIGHUP) == SIGHUP) continue;
    for (const StreamHealth& stream : service.health().streams) {
      if (stream.engine.ring.fill == 0 && stream.engine.output_delay == 0s) continue;
      log::warning(
          "{}: stopping while {}; its last results are not delivered, for samples {} to {}",
          stream.name, stream.state, stream.engine.ring.delivered, stream.engine.ring.next_sample);
    }
    return log::warning("stopped waiting for readers and devices");
  }
}

}  // namespace

void serve(Config config, const ServeHooks& hooks) {
  const Hardware hardware = fit_to_machine(config);
  Service service(config, hardware);
  log::info("spectrad {} on {}", SPECTRAD_VERSION, summarise(hardware.devices));
  for (const std::string& warning : config.warnings) log::warning("{}", warning);
  log_summary(config, service);
  start(service);
  watch(service, config.rates_interval, hooks);
  drain(service, config.shutdown_timeout);
  const Health last = service.health();
  service.finish();
  for (const StreamHealth& stream : last.streams) {
    log::info("{}: received {} ({} not finite), dropped {}, made {}", stream.name,
              plural(stream.engine.ring.samples_received, "sample"),
              stream.engine.non_finite_samples, stream.engine.ring.samples_dropped,
              plural(stream.engine.results, "result"));
  }
  log::info("stopped");
}

}  // namespace spectrad
