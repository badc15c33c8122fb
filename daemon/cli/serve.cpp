// `spectrad serve`: the daemon's life, from the start-up summary to the last result.
#include <fmt/format.h>

#include <csignal>
#include <cstring>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/orders.hpp"
#include "daemon/cli/signals.hpp"
#include "daemon/cli/summary.hpp"
#include "daemon/cli/systemd.hpp"
#include "daemon/service/rate_log.hpp"
#include "daemon/service/retuner.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/graph/number_range.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

void start_log(const Config& config) {
  log::start(config.json_log ? log::Style::json : log::Style::service,
             static_cast<log::Level>(config.log_level));
}

void log_product(const Deployment::Stream& stream, Count product) {
  const ProductConfig& config = stream.config->products[product];
  std::vector<std::string> facts;
  for (const auto& fact : summarise(config, stream.config->plan.product(config.place))) {
    facts.push_back(fact[0] + " " + fact[1]);
  }
  log::routine(fmt::format("{}: {}", config.description.name(), fmt::join(facts, "; ")));
  if (config.outputs.empty() && !stream.config->plan.ring_fed_by(config.place))
    log::warning("{}: has no outputs", config.description.name());
}

// Of what `before` did not have.
void log_summary(const Deployment& now, const Deployment* before) {
  if (before == nullptr || before->hardware.devices != now.hardware.devices)
    log::info("spectrad {} on {}", SPECTRAD_VERSION, summarise(now.hardware.devices));
  for (const std::string& warning : now.config.warnings) log::warning("{}", warning);
  for (const Deployment::Stream& stream : now.streams) {
    const Deployment::Stream* earlier = before != nullptr ? before->find(stream.name()) : nullptr;
    const StreamConfig& config = *stream.config;
    if (earlier == nullptr || earlier->input != stream.input) {
      log::routine(fmt::format("{}: input {} {}: {}; ring of {}", stream.name(),
                               stream.input->kind(), stream.input->location(),
                               summarise(config.input.signal),
                               format_bytes(config.plan.input().ring_bytes)));
      if (!config.input.origins.empty())
        log::routine(fmt::format("{}: {}", stream.name(), config.input.origins));
      if (config.input.forward)
        log::routine(
            fmt::format("{}: forwarded to {}", stream.name(), config.input.forward->summary()));
    }
    for (Count product = 0; product < std::ssize(config.products); ++product) {
      if (!stream.kept.contains(config.products[product].description.product))
        log_product(stream, product);
    }
    for (const Deployment::NamedOutput& named : stream.outputs) {
      if (earlier != nullptr && earlier->has(named)) continue;
      log::routine(fmt::format("{}: output {} {}", stream.description(named).name(),
                               named.output->kind(), named.output->location()));
    }
  }
  if (before != nullptr && before->http == now.http) return;
  if (now.http) {
    log::info("live page at http://{0}/, health at http://{0}/healthz", now.http->address().text());
  } else {
    log::info("no health endpoint, since the configuration has no \"http\"");
  }
}

class Daemon {
 public:
  Daemon(Config config, const Hardware& hardware, const ServeHooks& hooks, Retuner retuner,
         systemd::Inheritance& inheritance)
      : hooks_(hooks),
        retuner_(std::move(retuner)),
        service_(std::move(config), hardware, {}, inheritance.take()),
        orders_(std::in_place, service_) {
    orders_->use(orders_->server_for(service_.deployment()->config));
    log_summary(*service_.deployment(), nullptr);
    if (orders_->server()) log::routine("control socket " + orders_->server()->path().native());
    inheritance.empty_store();
    service_.start(allocation_report());
  }

  void run() {
    const bool restarts = watch() == restart_signal && systemd::has_store();
    orders_.reset();
    drain(restarts);
    const Health last = service_.health();
    service_.finish();
    if (restarts) systemd::store(service_.leave());
    for (const StreamHealth& stream : last.streams) {
      log::info("{}: received {} ({} not finite), dropped {}, made {}", stream.name,
                plural(stream.engine.ring.samples_received, "sample"),
                stream.engine.tally.non_finite_samples, stream.engine.ring.samples_dropped,
                plural(stream.engine.tally.results, "result"));
      const Precision precision = precision_of(service_.deployment()->config, stream.name);
      for (const std::string& warning :
           range_warnings(stream.engine.tally.all_range_faults(), {}, precision))
        log::warning("{}: in all, {}", stream.name, warning);
    }
    log::info("stopped{}", restarts ? ", leaving the connections to the next process" : "");
  }

 private:
  static Engine::AllocationProgress allocation_report() {
    return [next_report = Clock::now() + 1s](Count done, Count total) mutable {
      if (Clock::now() < next_report) return;
      next_report += 1s;
      const std::string progress =
          fmt::format("allocating memory: {} of {}", format_bytes(done), format_bytes(total));
      log::routine(progress);
      systemd::ask_for_patience();
      systemd::show_status(progress);
    };
  }

  // Returns the signal that ends it, if one does.
  int watch() {
    RateLog rates;
    while (!hooks_.should_stop || !hooks_.should_stop()) {
      const Seconds rates_interval = service_.deployment()->config.rates_interval;
      // Each round judges every stream, so with many the rounds lie further apart.
      const Seconds longest =
          std::max<Seconds>(250ms, 1ms * std::ssize(service_.deployment()->streams));
      const Seconds tick =
          std::min<Seconds>(rates_interval / 4, watchdog_timeout_.value_or(1h) / 8);
      const std::optional<int> signal =
          wait_for_signal(ready_ ? to_duration(std::clamp<Seconds>(tick, 10ms, longest)) : 5ms);
      if (signal && *signal != SIGHUP) {
        log::info("stopping on SIG{}", ::sigabbrev_np(*signal));
        return *signal;
      }
      if (signal) reload();
      service_.engine().throw_if_failed();
      const Health health = service_.health();
      rates.update(health, service_.deployment()->config, rates_interval);
      tell_systemd(health);
      follow_tunings(health);
      for (const Deployment::Stream& stream : service_.deployment()->streams) {
        for (const auto& view : stream.views) view->forget();
      }
    }
    return 0;
  }

  void tell_systemd(const Health& health) {
    if (const std::string status = summarise(health); std::exchange(told_, status) != status)
      systemd::show_status(status);
    feed_watchdog();
    if (ready_ || !health.serving()) return;
    ready_ = true;
    systemd::notify("READY=1");
    log::info("ready");
    if (hooks_.on_ready) hooks_.on_ready(service_);
  }

  void feed_watchdog() {
    if (!watchdog_timeout_ || Clock::now() - fed_at_ < *watchdog_timeout_ / 4 ||
        !service_.has_made_progress())
      return;
    fed_at_ = Clock::now();
    systemd::notify("WATCHDOG=1");
  }

  void reload() {
    if (!hooks_.read_again)
      return log::warning("ignoring SIGHUP, since there is no file to read again");
    if (ready_) systemd::notify("RELOADING=1");
    systemd::show_status(told_ = "reloading");
    systemd::ask_for_patience();
    std::vector<std::promise<std::string>> askers = orders_->take_reloads();
    std::shared_ptr<ControlServer> control = orders_->server();
    Retuner next;
    const auto read = [&](const Tunings& tunings) {
      Config config = hooks_.read_again(tunings);
      next = Retuner(config);
      return config;
    };
    const std::string refusal = try_reload(read, control);
    service_.note_reload(refusal);
    if (refusal.empty()) {
      retuner_ = std::move(next);
      log::info("reloaded");
    } else {
      log::error("the reload is refused, and the old configuration goes on: {}", refusal);
    }
    if (ready_) systemd::notify("READY=1");
    for (std::promise<std::string>& asker : askers) asker.set_value(refusal);
    orders_->use(std::move(control));
  }

  void follow_tunings(const Health& health) {
    for (const StreamHealth& stream : health.streams) {
      const std::optional<TuningRefusal> refusal =
          retuner_.follow(stream, [this](const Retuner::Read& read) {
            std::shared_ptr<ControlServer> control = orders_->server();
            return try_reload(read, control);
          });
      if (refusal) service_.deployment()->find(stream.name)->input->refuse_tuning(refusal);
    }
  }

  std::string try_reload(const Retuner::Read& read, std::shared_ptr<ControlServer>& control) {
    const std::shared_ptr<const Deployment> before = service_.deployment();
    try {
      std::shared_ptr<ControlServer> next_control;
      const auto read_all = [&](const Tunings& tunings) {
        Config config = read(tunings);
        next_control = orders_->server_for(config);
        return config;
      };
      service_.reload(read_all,
                      {allocation_report(), [this] { feed_watchdog(); }, is_told_to_stop});
      control = next_control;
    } catch (const std::exception& error) {
      if (service_.deployment() != before) throw;
      return error.what();
    }
    start_log(service_.deployment()->config);
    log_summary(*service_.deployment(), before.get());
    return {};
  }

  void drain(bool restarts) {
    systemd::notify("STOPPING=1\nSTATUS=finishing what was received");
    restarts ? service_.interrupt_inputs() : service_.stop_inputs();
    const Instant deadline =
        Clock::now() + to_duration(service_.deployment()->config.shutdown_timeout);
    while (!service_.wait_until_done(50ms)) {
      systemd::ask_for_patience();
      if (Clock::now() >= deadline || wait_for_signal(0s).value_or(SIGHUP) != SIGHUP)
        return give_up();
    }
  }

  void give_up() {
    service_.interrupt_inputs();  // What they have not read stays with their senders.
    for (const StreamHealth& stream : service_.health().streams) {
      if (stream.engine.ring.fill == 0 && stream.engine.output_delay == 0s) continue;
      log::warning(
          "{}: stopping while {}; its last results are not delivered, for samples {} to {}",
          stream.name, stream.state, stream.engine.ring.delivered, stream.engine.ring.next_sample);
    }
    log::warning("stopped waiting for readers and devices");
    service_.give_up();
    service_.wait_until_done(500ms);  // For the gaps to reach the outputs that take them.
  }

  const ServeHooks& hooks_;
  const std::optional<Duration> watchdog_timeout_ = systemd::watchdog_timeout();
  Retuner retuner_;
  Service service_;
  std::optional<Orders> orders_;
  std::string told_;
  Instant fed_at_;
  bool ready_ = false;
};

}  // namespace

void serve(Config config, const ServeHooks& hooks) {
  if (hooks.read_again) start_log(config);
  systemd::Inheritance inheritance;
  Retuner retuner = Retuner::take_over(config, inheritance.handover());
  const Hardware hardware = fit_to_machine(config);
  Daemon(std::move(config), hardware, hooks, std::move(retuner), inheritance).run();
}

}  // namespace spectrad
