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

void Engine::set_absence(const std::string& device, Absence absence, bool holds) {
  const std::scoped_lock lock(mutex_);
  std::set<Absence>& all = absences_[device];
  holds ? void(all.insert(absence)) : void(all.erase(absence));
  if (!stopping_ && !failure_) apply_absences();
}

void Engine::apply_absences() {
  const WorkerGroup* newest = proposed_ ? proposed_.get() : group_.get();
  for (WorkerGroup* group : {group_.get(), proposed_.get(), leaving_.get()}) {
    for (Count index = 0; group != nullptr && index < std::ssize(group->hardware().devices);
         ++index) {
      const std::string& device = group->hardware().devices[index].identity();
      std::set<Absence> all = absences_[device];
      all.insert(group == newest && awaited_.contains(device) ? Absence::awaits_predecessor
                                                              : Absence::none);
      group->supervisor().set_absence(index, *all.rbegin(), Clock::now());
    }
  }
  wake();
}

bool Engine::has_let_go_of(const std::string& device) const {
  const std::scoped_lock lock(mutex_);
  for (const WorkerGroup* group : {group_.get(), proposed_.get(), leaving_.get()}) {
    if (group == nullptr) continue;
    const std::vector<DeviceStatus> statuses = group->devices();
    for (std::size_t index = 0; index < statuses.size(); ++index) {
      if (group->hardware().devices[index].identity() == device && statuses[index].processes > 0)
        return false;
    }
  }
  return killed_.empty();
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
  unused_parts_.clear();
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
  if (!awaited_.empty() && !proposed_ && !leaving_ && killed_.empty()) {
    awaited_.clear();
    apply_absences();
  }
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
  if (auto* results = std::get_if<Results>(&outgoing.item.delivery)) {
    // A payload of slabs lies in the worker group's store, and may outlive the worker group.
    results->memory = {
        new Parts(std::move(outgoing.item.parts)),
        [this, store = group.shared(outgoing.stream, place.ring).slab_store](Parts* parts) {
          const std::scoped_lock lock(returned_mutex_);
          unused_parts_.emplace_back(parts);
          wake();
        }};
  }
  const DeliveryPointer delivery(new Delivery(std::move(outgoing.item.delivery)),
                                 [this, home = homes_.at(setup.plan().name),
                                  ticket = outgoing.item.ticket](const Delivery* gone) {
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
