// How the engine hands its streams on: to new workers or outputs at a reload, and to the next
// process at a restart.
#include <algorithm>
#include <utility>

#include "daemon/engine/engine.hpp"

namespace spectrad {

using namespace std::chrono_literals;

namespace {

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

void Engine::propose(Hardware hardware, std::vector<StreamSetup> streams,
                     const AllocationProgress& progress) {
  auto group = std::make_unique<WorkerGroup>(std::move(hardware), std::move(streams), observers_);
  group->take_pages(progress);
  const std::scoped_lock lock(mutex_);
  proposed_ = std::move(group);
  refusal_.reset();
  for (const DeviceSpec& device : proposed_->hardware().devices) {
    if (device.is_exclusive &&
        std::ranges::count(group_->hardware().devices, device.uuid, &DeviceSpec::uuid) > 0)
      awaited_.insert(device.identity());
  }
  apply_absences();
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
  const auto count = [&](DeviceState state) {
    return std::ranges::count(devices, state, &DeviceStatus::state);
  };
  // Those that await their predecessors cannot start until the proposal has been accepted.
  const Count waiting =
      std::ranges::count(devices, Absence::awaits_predecessor, &DeviceStatus::absence);
  if (count(DeviceState::starting) > waiting) return false;
  if (count(DeviceState::running) + waiting > 0) return true;
  if (std::ranges::count(devices, Absence::none, &DeviceStatus::absence) == 0)
    throw Refusal("no device can try it, since each is drained or needs a repair");
  throw Refusal(fmt::format("no device could be started with it; {}: {}", devices.front().name,
                            devices.front().last_failure.value_or(Failure{}).reason));
}

void Engine::withdraw() {
  std::unique_ptr<WorkerGroup> withdrawn;  // Its memory is given back without the lock.
  const std::scoped_lock lock(mutex_);
  withdrawn = std::move(proposed_);
  if (withdrawn) kill(withdrawn->dismiss());
  awaited_.clear();
  apply_absences();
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

}  // namespace spectrad
