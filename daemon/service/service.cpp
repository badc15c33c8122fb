#include "daemon/service/service.hpp"

#include <fcntl.h>

#include <algorithm>

#include "config/tuning.hpp"
#include "daemon/service/revising.hpp"
#include "daemon/service/routes.hpp"
#include "daemon/service/transition.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;
using Stream = Deployment::Stream;

constexpr auto poll_interval = 1ms;

bool all_outputs(const Deployment& deployment, bool OutputStatus::*are) {
  return std::ranges::all_of(deployment.streams, [are](const Stream& stream) {
    return std::ranges::all_of(stream.outputs,
                               [are](const auto& named) { return named.output->status().*are; });
  });
}

// A stream whose rate is unknown has been told nothing yet.
Tunings tunings_of(const Deployment& deployment, const StreamPositions& positions) {
  Tunings tunings;
  for (const Stream& stream : deployment.streams) {
    const std::optional<Tuning>& tuning = positions.at(stream.name()).head().parameters->tuning;
    if (tuning && stream.config->input.signal.sample_rate.is_known())
      tunings[stream.name()] = *tuning;
  }
  return tunings;
}

}  // namespace

Service::Service(Config config, const Hardware& hardware, InputMaker input_maker,
                 Handover inherited)
    : inherited_(std::move(inherited)) {
  keep_near_gpus(hardware);
  means_.input_maker = std::move(input_maker);
  means_.routes = routes_of(*this);
  means_.retune = std::bind_front(&Service::retune, this);
  for (Descriptor& socket : inherited_.activated) means_.ports.take_from_systemd(std::move(socket));
  for (auto& [key, socket] : inherited_.ports) means_.ports.inherit(std::move(socket), key);
  if (config.trace) {
    Trace& trace = trace_.emplace(*config.trace, hardware);
    engine().observe([&trace](const TaskRecord& record) { trace.add(record); });
  }
  StreamPositions inherited_positions;
  for (auto& [name, stream] : inherited_.streams) {
    if (!stream.graph.versions.revisions.empty())
      inherited_positions[name] = std::move(stream.graph.versions);
  }
  first_ = plan_start(config, hardware, inherited_positions);
  deployment_ = std::make_shared<Deployment>(std::move(config), first_, means_, nullptr);
  means_.ports.listen_on_shared_numbers();
  means_.ports.close_unused();
  engine().set_up(hardware, deployment_->setups(first_));
}

Service::~Service() {
  halt();
}

std::shared_ptr<const Deployment> Service::deployment() const {
  const std::scoped_lock lock(mutex_);
  return deployment_;
}

void Service::tap(std::function<void(const DeliveryPointer&)> deliver) {
  std::vector<StreamSetup> setups = deployment_->setups(first_);
  const ProductPlace place = deployment_->config.streams.front().products.front().place;
  setups.front().receivers[place.ring][place.product].push_back({std::move(deliver)});
  engine().reroute(std::move(setups));
}

void Service::start(const Engine::AllocationProgress& on_allocation) {
  if (deployment_->http) deployment_->http->start();
  for (const Stream& stream : deployment_->streams) take_over(stream);
  engine().start(on_allocation);
  devices_.follow(deployment_->hardware);
  for (const Stream& stream : deployment_->streams) {
    stream.input->start(std::move(inherited_.streams.extract(stream.name()).mapped().senders));
  }
  for (const auto& [name, stream] : inherited_.streams) {
    log::warning("{}: is no longer configured; its last {} were in no frame", name,
                 plural(stream.next_sample - stream.remainder.first_sample, "sample"));
  }
  inherited_ = {};
  first_ = {};
}

void Service::take_over(const Stream& stream) {
  for (const Deployment::NamedOutput& named : stream.outputs) {
    Handover::Readers readers = std::move(inherited_.outputs[stream.owner(named)]);
    if (!readers.sockets.empty() &&
        readers.terms != named.config->target->terms(stream.description(named))) {
      log::warning("{}: disconnecting {}, since the token or the payloads' shape has changed",
                   stream.description(named).name(), plural(std::ssize(readers.sockets), "reader"));
      readers.sockets.clear();
    }
    named.output->start(std::move(readers.sockets));
  }
  Handover::Stream& before = inherited_.streams[stream.name()];
  if (before.terms.empty()) return;
  Ring& ring = stream.ring->ring;
  if (before.terms == stream.config->input.terms()) {
    log::info("{}: going on from sample {}", stream.name(), before.remainder.first_sample);
    ring.resume(before.remainder);
    return engine().resume(stream.name(), before.graph.remainder,
                           before.graph.same_in(*stream.config));
  }
  // Bytes that began in one format would be misread in another.
  const Count unframed = before.next_sample - before.remainder.first_sample;
  log::warning("{}: its input has changed, so its sender has to connect again; {} were in no frame",
               stream.name(), plural(unframed, "sample"));
  before.senders = {};
  ring.begin_at(before.remainder.first_sample);
  if (unframed > 0) {
    ring.skip(unframed, GapCause::failed);
    ring.discard(std::ssize(before.remainder.bytes),
                 "samples became a gap, because the input has changed in a restart");
  }
  ring.skip_to_granule();
  engine().resume(stream.name(), before.graph.remainder, {});
}

Health Service::health(bool with_readings) const {
  const std::scoped_lock lock(mutex_);
  Health health{Clock::now() - born_};
  health.reloads = reloads_;
  const std::optional<EngineStatus> engine = means_.engine.status();
  if (engine) {
    health.devices = engine->devices;
    health.gpus = devices_.gpus();
  } else {
    health.problems.emplace_back("the engine's thread does not answer");
  }
  for (std::size_t index = 0; engine && index < deployment_->streams.size(); ++index) {
    const Stream& stream = deployment_->streams[index];
    const Input& input = *stream.input;
    StreamHealth& live = health.streams.emplace_back(
        StreamHealth{stream.name(), input.kind(), input.location(),
                     stream.config->input.idle_timeout, input.status(), engine->streams[index]});
    for (const Deployment::NamedOutput& named : stream.outputs) {
      const Output& output = *named.output;
      live.outputs.push_back({stream.description(named).product, output.kind(), output.location(),
                              output.status(), named.name, output.recipient(),
                              with_readings ? output.readings() : std::nullopt});
    }
  }
  judge(health, Clock::now());
  waiting_times_.update(health);
  return health;
}

StreamPositions Service::positions() {
  StreamPositions all;
  for (const Stream& stream : deployment_->streams)
    all[stream.name()] = engine().versions(stream.name());
  return all;
}

SampleIndex Service::set(const SetRequest& request) {
  const std::scoped_lock lock(planning_);
  const SampleIndex sample = set_parameters(request, *deployment_, engine());
  changes_("{}: {} from sample {}", request.target,
           fmt::format("{}", fmt::join(request.assignments, " ")), sample);
  return sample;
}

// A reload may be waiting for the input that calls this, so it never waits itself.
Retuning Service::retune(const std::string& stream, const Tuning& tuning) {
  const std::unique_lock lock(planning_, std::try_to_lock);
  if (!lock || has_halted_) return Retuning::not_yet;
  const Retuning outcome =
      retune_live(*deployment_->find(stream), tuning, deployment_->hardware, engine());
  if (outcome == Retuning::done) changes_("{}: the sender has {}", stream, describe(tuning));
  return outcome;
}

void Service::reload(const std::function<Config(const Tunings&)>& read, const ReloadHooks& hooks) {
  const std::scoped_lock planning(planning_);
  const StreamPositions before = positions();
  Config config = read(tunings_of(*deployment_, before));
  const Succession succession = plan_reload(config, *deployment_, before);
  const auto next =
      std::make_shared<const Deployment>(std::move(config), succession, means_, deployment_.get());
  const bool keeps_workers = succession.keeps_workers;
  if (!keeps_workers) await_workers(*next, succession, hooks);

  means_.ports.listen_on_shared_numbers();
  Transition transition(*deployment_, *next, engine());
  {
    const std::scoped_lock lock(mutex_);
    keeps_workers ? engine().reroute(next->setups(succession)) : engine().accept();
    outgoing_ = std::exchange(deployment_, next);
  }
  if (keeps_workers) revise_for_reload(*next, succession);
  const auto wait = [&] {
    engine().throw_if_failed();
    hooks.while_waiting();
    std::this_thread::sleep_for(poll_interval);
  };
  for (const Instant deadline = Clock::now() + to_duration(next->config.shutdown_timeout);
       !transition.advance(); wait()) {
    if (Clock::now() > deadline) transition.hurry();
  }
  // The first round lets cancelled work end, and the second what that has posted.
  for (int round = 0; round < 2; ++round) {
    for (IoThreads* threads : means_.threads()) {
      for (const auto probe = threads->probe(); !probe.expired();) wait();
    }
  }
  if (!keeps_workers) engine().conclude();
  devices_.follow(next->hardware);
  outgoing_.reset();
}

void Service::revise_for_reload(const Deployment& next, const Succession& succession) {
  for (std::size_t index = 0; index < next.streams.size(); ++index) {
    if (!succession.streams[index].changes_parameters) continue;
    const StreamVersions& planned = succession.streams[index].versions;
    HeldStream held(engine(), next.streams[index].name());
    const SampleIndex sample = held.versions().next_sample;
    std::vector<Revision> revisions;
    for (const RevisionPointer& revision :
         std::span(planned.revisions).subspan(planned.index_at(sample)))
      revisions.push_back(*revision);
    revisions.front().first_sample = sample;
    revisions.front().cause = Revision::Cause::reload;
    held.revise(std::move(revisions));
  }
}

void Service::await_workers(const Deployment& next, const Succession& succession,
                            const ReloadHooks& hooks) try {
  engine().propose(next.hardware, next.setups(succession), hooks.on_allocation);
  while (!engine().proposal_is_ready()) {
    if (hooks.should_cancel()) throw Refusal("the daemon is stopping");
    hooks.while_waiting();
    std::this_thread::sleep_for(poll_interval);
  }
  check_transition(*deployment_, next, health());
} catch (...) {
  engine().withdraw();
  throw;
}

void Service::note_reload(const std::string& refusal) {
  const std::scoped_lock lock(mutex_);
  ++(refusal.empty() ? reloads_.applied : reloads_.refused);
  reloads_.refusal = refusal;
}

bool Service::has_made_progress() {
  const Count turns = engine().probe();
  if (turns == probed_turns_ || !std::ranges::all_of(probes_, &std::weak_ptr<const void>::expired))
    return false;
  probed_turns_ = turns;
  probes_.clear();
  for (IoThreads* threads : means_.threads()) probes_.push_back(threads->probe());
  return true;
}

void Service::stop_inputs() {
  for (const Stream& stream : deployment_->streams) stream.input->stop();
}

void Service::interrupt_inputs() {
  for (const Stream& stream : deployment_->streams) stream.input->interrupt();
}

void Service::give_up() {
  for (const Stream& stream : deployment_->streams) stream.input->give_up();
  engine().give_up_work();
}

bool Service::wait_until_done(Duration timeout) {
  const auto ended = [](const Stream& stream) { return stream.input->status().is_over(); };
  // Each condition can still change while the one before it is false, so the order matters.
  for (const Instant deadline = Clock::now() + timeout; Clock::now() < deadline;) {
    engine().throw_if_failed();
    if (std::ranges::all_of(deployment_->streams, ended) && engine().drained() &&
        all_outputs(*deployment_, &OutputStatus::flushed)) {
      return true;
    }
    std::this_thread::sleep_for(2 * poll_interval);
  }
  return false;
}

void Service::finish() {
  means_.http_thread.stop();
  means_.ingest_threads.stop();
  engine().stop();
  for (const Stream& stream : deployment_->streams) {
    for (const Deployment::NamedOutput& named : stream.outputs) named.output->close();
  }
  while (!all_outputs(*deployment_, &OutputStatus::closed))
    std::this_thread::sleep_for(poll_interval);
  halt();
  for (const Stream& stream : deployment_->streams) {
    for (const Deployment::NamedOutput& named : stream.outputs) named.output->finish();
  }
}

Handover Service::leave() {
  Handover handover;
  const StreamPositions last = positions();
  const Tunings tunings = tunings_of(*deployment_, last);
  for (const Stream& stream : deployment_->streams) {
    const Ring& ring = stream.ring->ring;
    // A sender whose last samples were not even cut cannot be picked up in their midst.
    handover.streams[stream.name()] = {stream.config->input.terms(), ring.remainder(),
                                       ring.next_sample(),
                                       ring.front() ? Senders{} : stream.input->release_senders()};
    Handover::Stream& left = handover.streams[stream.name()];
    left.graph = {*stream.config, engine().remainder(stream.name()), last.at(stream.name())};
    if (tunings.contains(stream.name())) left.tuning = tunings.at(stream.name());
    for (const Deployment::NamedOutput& named : stream.outputs) {
      std::vector<Descriptor> readers = named.output->release_readers();
      if (readers.empty()) continue;
      handover.outputs[stream.owner(named)] = {
          named.config->target->terms(stream.description(named)), std::move(readers)};
    }
  }
  for (const auto& port : means_.ports.own()) {
    handover.ports[port->key] =
        Descriptor(check_call(::fcntl(port->socket.get(), F_DUPFD_CLOEXEC, 0), "pass on a socket"));
  }
  return handover;
}

void Service::halt() {
  const std::scoped_lock lock(planning_);
  has_halted_ = true;
  engine().stop();
  for (IoThreads* threads : means_.threads()) threads->stop();
}

}  // namespace spectrad
