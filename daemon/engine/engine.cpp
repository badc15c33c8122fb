#include "daemon/engine/engine.hpp"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <utility>

namespace spectrad {

using namespace std::chrono_literals;

namespace {

// A turn looks at every stream, and hands out as many tasks as there are slots. With many streams,
// turns are spaced, so that each serves a batch of them and their blocks grow meanwhile. The cost
// of turns and of tasks is then bounded, however small the pieces in which samples come.
Duration turn_spacing(Count streams) {
  constexpr Count few = 16;
  return streams > few ? std::min<Duration>(streams * 4us, 2ms) : Duration{};
}

// For so long after a change, samples that came before it are still given the old plan.
constexpr auto catching_up = 1s;

// Tells the outputs of each product that is new, or has changed, where its results begin. An output
// that has just been opened is also told if the stream has yet to reach the description that it
// has. Without an `earlier` plan, no product is new.
void announce(const StreamSetup& setup, StreamState& state, const StreamPlan* earlier) {
  const StreamState::Samples starts = state.next_results();
  for (Count ring = 0; ring < std::ssize(starts); ++ring) {
    for (Count product = 0; product < std::ssize(starts[ring]); ++product) {
      const auto& description = state.told_of({ring, product}).product({ring, product}).description;
      if (!description) continue;
      const bool switches = earlier != nullptr && !setup.kept.contains(description->product);
      if (switches) {
        log::info("{}: {} at sample {}", description->name(),
                  earlier->find(description->product) ? "switches" : "begins",
                  starts[ring][product]);
      }
      for (const Receiver& receiver : setup.receivers[ring][product]) {
        const bool is_misled = receiver.opened_with && *receiver.opened_with != *description;
        if (receiver.switch_to && (switches || is_misled))
          receiver.switch_to(*description, starts[ring][product]);
      }
    }
  }
}

}  // namespace

Engine::Engine() : wakeup_(check_call(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event")) {}

Engine::~Engine() {
  stop();
}

std::shared_ptr<SharedRing> Engine::make_ring(const RingPlan& plan) {
  return std::make_shared<SharedRing>(plan, [this] { wake(); });
}

void Engine::set_up(Hardware hardware, std::vector<StreamSetup> streams) {
  group_ = std::make_unique<WorkerGroup>(std::move(hardware), std::move(streams), observers_);
  for (Count index = 0; index < std::ssize(group_->setups()); ++index) settle(index);
}

// Of a stream that succeeds none.
void Engine::settle(Count index) {
  const Home home{group_.get(), index};
  homes_[home.setup().plan().name] = std::make_shared<Home>(home);
  home.state().input_cutter().close_at(std::nullopt);
}

void Engine::start(const AllocationProgress& progress) {
  group_->take_pages(progress);
  thread_ = std::thread([this] { run(); });
  ::pthread_setname_np(thread_.native_handle(), "engine");
}

void Engine::stop() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake();
  thread_.join();
}

void Engine::resume(const std::string& stream, const GraphRemainder& remainder, const Kept& same) {
  const std::scoped_lock lock(mutex_);
  const Home& home = *homes_.at(stream);
  home.state().resume(remainder, same);
  announce(home.setup(), home.state(), nullptr);
}

GraphRemainder Engine::remainder(const std::string& stream) {
  const std::scoped_lock lock(mutex_);
  return homes_.at(stream)->state().remainder();
}

void Engine::reroute(std::vector<StreamSetup> streams) {
  const std::scoped_lock lock(mutex_);
  group_->reroute(std::move(streams));
  for (const auto& [name, home] : homes_) announce(home->setup(), home->state(), nullptr);
}

StreamVersions Engine::versions(const std::string& stream) {
  const std::scoped_lock lock(mutex_);
  return homes_.at(stream)->state().versions();
}

StreamVersions Engine::hold(const std::string& stream) {
  const std::scoped_lock lock(mutex_);
  return homes_.at(stream)->state().hold();
}

void Engine::revise(const std::string& stream, Count kept, std::span<const RevisionPointer> later) {
  const std::scoped_lock lock(mutex_);
  homes_.at(stream)->state().revise(kept, later);
  wake();
}

void Engine::propose(Hardware hardware, std::vector<StreamSetup> streams,
                     const AllocationProgress& progress) {
  auto group = std::make_unique<WorkerGroup>(std::move(hardware), std::move(streams), observers_);
  group->take_pages(progress);
  const std::scoped_lock lock(mutex_);
  proposed_ = std::move(group);
  refusal_.reset();
  // An input whose ring changes is interrupted before `accept`, so this cannot wait until then.
  for (const StreamSetup& setup : proposed_->setups()) {
    if (const auto home = homes_.find(setup.plan().name); home != homes_.end())
      home->second->state().carry_only(setup.kept);
  }
  for (WorkerGroup* each : {group_.get(), proposed_.get()})
    each->supervisor().keep_standbys(false, Clock::now());
  wake();
}

bool Engine::proposal_is_ready() const {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  if (refusal_) throw Refusal(*refusal_);
  const std::vector<DeviceStatus> devices = proposed_->devices();
  const auto any_is = [&](DeviceState state) {
    return std::ranges::count(devices, state, &DeviceStatus::state) > 0;
  };
  if (any_is(DeviceState::starting)) return false;
  if (any_is(DeviceState::running)) return true;
  throw Refusal(fmt::format("no device could be started with it; {}: {}", devices.front().name,
                            devices.front().last_failure.value_or(Failure{}).reason));
}

void Engine::withdraw() {
  std::unique_ptr<WorkerGroup> withdrawn;  // Its memory is given back without the lock.
  const std::scoped_lock lock(mutex_);
  withdrawn = std::move(proposed_);
  if (withdrawn) kill(withdrawn->dismiss());
  for (const auto& [name, home] : homes_) home->state().carry_only(std::nullopt);
  group_->supervisor().keep_standbys(true, Clock::now());
  wake();
}

void Engine::accept() {
  const std::scoped_lock lock(mutex_);
  leaving_ = std::exchange(group_, std::move(proposed_));
  group_->count_on_from(leaving_->devices());
  accepted_at_ = Clock::now();
  for (const auto& [name, home] : homes_) moves_[name];
  for (Count index = 0; index < std::ssize(group_->setups()); ++index) {
    const StreamSetup& setup = group_->setups()[index];
    const auto move = moves_.find(setup.plan().name);
    if (move == moves_.end()) {
      settle(index);
      continue;
    }
    const Home& home = *homes_.at(setup.plan().name);
    move->second = {index, setup.ring == home.setup().ring};
    std::size_t products = 0;
    for (const RingPlan& ring : home.setup().plan().rings) products += ring.products.size();
    const bool unchanged = setup.kept.size() == products;
    if (move->second.keeps_ring)
      home.state().input_cutter().close_at(unchanged ? 0 : setup.ring->ring.next_sample());
  }
  wake();
}

void Engine::input_has_ended(const std::string& stream) {
  const std::scoped_lock lock(mutex_);
  moves_.at(stream).input_has_ended = true;
  wake();
}

bool Engine::has_moved(const std::string& stream) const {
  const std::scoped_lock lock(mutex_);
  return !moves_.contains(stream);
}

bool Engine::try_move(const std::string& stream, const Move& move) {
  Home& home = *homes_.at(stream);
  StreamState& earlier = home.state();
  if (!move.keeps_ring && (!move.input_has_ended || !earlier.is_empty())) return false;
  if (!move.to) return true;

  const Home next{group_.get(), *move.to};
  const StreamSetup& setup = next.setup();
  if (move.keeps_ring && !try_parting(earlier, setup)) return false;
  next.state().succeed(earlier, setup.kept);
  home = next;
  announce(setup, next.state(), &earlier.plan());
  return true;
}

bool Engine::try_parting(StreamState& earlier, const StreamSetup& next) {
  const bool is_patient = Clock::now() - accepted_at_ < catching_up;
  if (!earlier.has_begun_to_part()) {
    const Range left = earlier.input_cutter().left_to_cut();
    if (left.count > 0 && is_patient) return false;
    if (left.count > 0) {
      log::warning(
          "{}: samples {} to {} came before the reload, but are still waiting, and get the new "
          "products",
          next.plan().name, left.first, left.end());
    }
    wake();
  }
  return earlier.part(next.plan(), next.kept, is_patient);
}

void Engine::conclude() {
  std::unique_ptr<WorkerGroup> gone;
  const std::scoped_lock lock(mutex_);
  gone = std::move(leaving_);
  kill(gone->dismiss());
  gone->dispatcher()
      .forget_lost_workers();  // Their slab buffers share a pool with loans that are out.
  std::erase_if(homes_, [&gone](const auto& entry) {
    if (entry.second->group == gone.get()) entry.second->group = nullptr;
    return entry.second->group == nullptr;
  });
  group_->supervisor().keep_standbys(true, Clock::now());
  wake();
}

void Engine::give_up_work() {
  const std::scoped_lock lock(mutex_);
  kill((leaving_ ? leaving_ : group_)->dismiss());
  wake();
}

void Engine::kill(const Processes& processes) {
  for (const auto& process : processes) killed_.emplace_back(process)->kill();
}

void Engine::throw_if_failed() const {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

bool Engine::drained() const {
  const std::scoped_lock lock(mutex_);
  return group_->dispatcher().drained();
}

void Engine::drill(const std::string& device, Fault fault) {
  const std::scoped_lock lock(mutex_);
  if (stopping_ || failure_) throw Refusal("the daemon is stopping");
  group_->supervisor().drill(device, fault);
  wake();
}

std::optional<EngineStatus> Engine::status() const {
  // ThreadSanitizer does not see a lock that is taken with a deadline on the steady clock.
  const std::unique_lock lock(mutex_, std::chrono::system_clock::now() + 2s);
  if (!lock) return std::nullopt;
  const Instant now = Clock::now();
  EngineStatus status{group_->devices()};
  for (const StreamSetup& setup : group_->setups()) {
    const StreamState& state = homes_.at(setup.plan().name)->state();
    status.streams.push_back({state.input().status(), state.tally(), state.switched_off(),
                              now - std::min(now, state.oldest_loan()), state.lag(),
                              state.input().losses()});
  }
  return status;
}

Count Engine::probe() {
  const Count turns = turns_;
  wake();
  return turns;
}

void Engine::run() {
  std::unique_lock lock(mutex_);
  try {
    while (!stopping_) {
      const Instant began = Clock::now();
      const Instant next_turn = turn();
      sleep(lock, began + turn_spacing(std::ssize(homes_)), next_turn);
    }
  } catch (...) {
    failure_ = std::current_exception();
  }
  // Idle workers leave by themselves when their channels close, which lets tools that watch them
  // report. The rest are killed when this thread ends.
  const Processes processes = group_->dismiss();
  if (failure_) kill(processes);
  const Instant deadline = Clock::now() + 2s;
  for (const auto& process : processes) process->ended_by(deadline);
}

Instant Engine::turn() {
  awake_ = false;
  ++turns_;
  std::unique_lock returned_lock(returned_mutex_);
  const auto returned = std::exchange(returned_, {});
  returned_lock.unlock();
  for (const auto& [home, ticket] : returned) {
    if (home->group != nullptr) home->state().hand_back(ticket);
  }

  Instant next_turn = leaving_ ? work(*leaving_) : never;
  std::erase_if(moves_, [this](const auto& entry) { return try_move(entry.first, entry.second); });
  next_turn = std::min(next_turn, work(*group_));
  try {
    if (proposed_ && !refusal_) next_turn = std::min(next_turn, proposed_->turn());
  } catch (const Refusal& refusal) {
    refusal_ = refusal.what();
    kill(proposed_->dismiss());
  }
  std::erase_if(killed_, [](const auto& process) { return process->ended(); });
  return std::min(next_turn, Clock::now() + (killed_.empty() && moves_.empty() ? 10s : 20ms));
}

Instant Engine::work(WorkerGroup& group) {
  const Instant next_turn = group.turn();
  for (auto& outgoing : group.dispatcher().deliveries(Clock::now()))
    deliver(group, std::move(outgoing));
  return group.dispatcher().has_fed() ? Clock::now() : next_turn;
}

void Engine::deliver(WorkerGroup& group, Dispatcher::Outgoing outgoing) {
  const StreamSetup& setup = group.setups()[outgoing.stream];
  const ProductPlace place = outgoing.item.place;
  // A payload of slabs lies in the worker group's store, and may outlive the worker group.
  const DeliveryPointer delivery(
      new Delivery(std::move(outgoing.item.delivery)),
      [this, home = homes_.at(setup.plan().name), ticket = outgoing.item.ticket,
       store = group.shared(outgoing.stream, place.ring).slab_store](const Delivery* gone) {
        delete gone;
        const std::scoped_lock lock(returned_mutex_);
        returned_.emplace_back(home, ticket);
        wake();
      });
  const StreamSetup::Receivers& receivers = setup.receivers[place.ring][place.product];
  const RevisionPointer& revision = outgoing.item.restarts_with;
  if (!revision) {
    for (const Receiver& receiver : receivers) receiver.deliver(delivery);
    return;
  }
  const std::shared_ptr<const Description>& description = revision->product(place).description;
  const SampleIndex first = std::get<Change>(*delivery).first_sample;
  if (description && revision->cause == Revision::Cause::reload)
    log::info("{}: switches at sample {}", description->name(), first);
  for (const Receiver& receiver : receivers) {
    if (receiver.switch_to) receiver.switch_to(*description, first);
  }
}

void Engine::sleep(std::unique_lock<std::timed_mutex>& lock, Instant at_least, Instant until) {
  std::vector<pollfd> watched{{wakeup_.get(), POLLIN}};
  for (const WorkerGroup* group : {group_.get(), proposed_.get(), leaving_.get()}) {
    if (group != nullptr) group->add_descriptors(watched);
  }
  const Instant awake_until = group_->awake_until();
  const auto timeout =
      std::chrono::ceil<std::chrono::milliseconds>(std::max(until - Clock::now(), Duration{}));
  lock.unlock();
  std::this_thread::sleep_until(at_least);
  while (Clock::now() < awake_until && ::poll(watched.data(), watched.size(), 0) == 0) {
  }
  ::poll(watched.data(), watched.size(), static_cast<int>(timeout.count()));
  if (eventfd_t count = 0; watched.front().revents != 0) ::eventfd_read(wakeup_.get(), &count);
  lock.lock();
}

void Engine::wake() {
  if (!awake_.exchange(true)) ::eventfd_write(wakeup_.get(), 1);
}

}  // namespace spectrad
