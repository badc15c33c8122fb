#include "daemon/engine/engine.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "daemon/engine/known_answer.hpp"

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

Engine::Engine(Hardware hardware, std::vector<StreamPlan> plans)
    : hardware_(std::move(hardware)),
      supervisor_(hardware_, *this),
      results_(plans.size()),
      wakeup_(check_call(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event")) {
  for (StreamPlan& plan : plans) {
    const SharedStream& stream = streams_.emplace_back(std::move(plan));
    Ring& ring = rings_.emplace_back(
        stream.plan, stream.ring.data(), [this] { wake(); }, stream.ring.file().get());
    supervisor_.dispatcher().add_stream(stream.plan, ring,
                                        stream.slab_store ? stream.slab_store->data() : nullptr);
    receivers_.emplace_back(stream.plan.products.size());
  }
  const KnownAnswer& known = KnownAnswer::get();
  std::memcpy(streams_.emplace_back(known.plan()).ring.data(), known.samples().data(),
              known.samples().size_bytes());
}

Engine::~Engine() {
  stop();
}

void Engine::add_receiver(Count stream, Count product, Receiver receiver,
                          std::function<void()> forewarning) {
  receivers_[stream][product].push_back(std::move(receiver));
  if (forewarning) forewarnings_[{stream, product}].push_back(std::move(forewarning));
}

void Engine::start(const std::function<void(Count, Count)>& progress) {
  std::vector<const SharedMemory*> memories;
  for (const SharedStream& stream : streams_) {
    memories.push_back(&stream.ring);
    if (stream.slab_store) memories.push_back(&*stream.slab_store);
  }
  Count total = 0;
  for (const SharedMemory* memory : memories) total += memory->size();
  Count before = 0;
  for (const SharedMemory* memory : memories) {
    memory->take_pages([&](Count done) {
      if (progress) progress(before + done, total);
    });
    before += memory->size();
  }
  thread_ = std::thread([this] { run(); });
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

void Engine::throw_if_failed() const {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

bool Engine::drained() const {
  const std::scoped_lock lock(mutex_);
  return supervisor_.dispatcher().drained();
}

void Engine::drill(const std::string& device, Fault fault) {
  const std::scoped_lock lock(mutex_);
  if (stopping_ || failure_) throw Refusal("the daemon is stopping");
  supervisor_.drill(device, fault);
  wake();
}

std::optional<EngineStatus> Engine::status() const {
  const std::unique_lock lock(mutex_, 2s);
  if (!lock) return std::nullopt;
  const Instant now = Clock::now();
  EngineStatus status{supervisor_.devices(now)};
  const auto pid_of = [this](const std::optional<WorkerId>& id) {
    const auto found = id ? workers_.find(*id) : workers_.end();
    return found != workers_.end() ? found->second.process()->pid() : 0;
  };
  for (DeviceStatus& device : status.devices) {
    device.pid = pid_of(device.worker);
    device.standby_pid = pid_of(device.standby);
  }
  const Dispatcher& dispatcher = supervisor_.dispatcher();
  for (Count index = 0; index < std::ssize(rings_); ++index) {
    const ResultOrder& order = dispatcher.order(index);
    StreamStatus stream{rings_[index].status(), order.non_finite_samples(),
                        order.failed_samples(), {},
                        results_[index],        now - std::min(now, order.oldest_loan())};
    const std::vector<ProductPlan>& products = streams_[index].plan.products;
    for (Count product = 0; product < std::ssize(products); ++product) {
      if (dispatcher.switched_off(index, product))
        stream.switched_off.push_back(products[product].name);
    }
    status.streams.push_back(std::move(stream));
  }
  return status;
}

ResultMemories Engine::start(WorkerId worker, const DeviceSpec& device) {
  const message::Open open{.memory_cap = hardware_.device_memory.value_or(0),
                           .threads = device.threads,
                           .timed = !observers_.empty()};
  return workers_.try_emplace(worker, device, open, streams_).first->second.result_memories();
}

void Engine::send(WorkerId worker, const Task& task) {
  const Instant now = Clock::now();
  const bool after_pause = now - std::exchange(last_task_, now) > light_load_pause;
  const bool follows_up = task.kind == Task::Kind::finish && now < awake_until_;
  // A CPU device has a better use for the core.
  if (hardware_.devices.front().kind == DeviceKind::cuda && task.stream < std::ssize(rings_) &&
      (after_pause || follows_up)) {
    awake_until_ = now + eager_wait;
  }
  workers_.at(worker).send(task);
  for (const Job& job : task.jobs()) {
    if (awake_until_ != now + eager_wait || job.results == 0) continue;
    for (const auto& warn : forewarnings_[{task.stream, job.product}]) warn();
  }
}

void Engine::rehearse(WorkerId worker, Fault fault) {
  workers_.at(worker).send(message::Drill{fault, std::ssize(rings_)});
}

void Engine::kill(WorkerId worker) {
  const auto removed = workers_.extract(worker);
  const auto& process = unreaped_[worker] = removed ? removed.mapped().process() : nullptr;
  if (process) process->kill();
}

void Engine::announce_quarantine(const DeviceSpec& device, const std::string& reason) try {
  if (hardware_.watchdog.on_quarantine.empty()) return;
  const Command command{hardware_.watchdog.on_quarantine,
                        {{"SPECTRAD_DEVICE", device.name},
                         {"SPECTRAD_DEVICE_UUID", device.uuid},
                         {"SPECTRAD_REASON", reason}}};
  if (!quarantine_commands_.try_emplace(device.name, command).second) {
    log::warning("{}: on_quarantine is still running from last time", device.name);
  }
} catch (const std::system_error& error) {
  log::error("{}: on_quarantine: {}", device.name, error.what());
}

void Engine::run() {
  std::unique_lock lock(mutex_);
  try {
    while (!stopping_) {
      const Instant began = Clock::now();
      const Instant next_turn = turn();
      sleep(lock, began + turn_spacing(std::ssize(rings_)), next_turn);
    }
  } catch (...) {
    failure_ = std::current_exception();
  }
  // Idle workers leave by themselves when their channels close, which lets tools that watch them
  // report. The rest are killed when this thread ends.
  for (const auto& [id, worker] : workers_) unreaped_[id] = worker.process();
  workers_.clear();
  const Instant deadline = Clock::now() + 2s;
  for (const auto& [id, process] : unreaped_) {
    if (process && failure_) process->kill();
    if (process) process->ended_by(deadline);
  }
  unreaped_.clear();
}

Instant Engine::turn() {
  awake_ = false;
  std::unique_lock returned_lock(returned_mutex_);
  const auto returned = std::exchange(returned_, {});
  returned_lock.unlock();
  for (const auto& [stream, ticket] : returned) supervisor_.dispatcher().hand_back(stream, ticket);

  for (auto next = workers_.begin(); next != workers_.end();) {
    const WorkerId id = next->first;
    listen_to(id);
    next = workers_.upper_bound(id);
  }
  reap();
  const Instant now = Clock::now();
  const Instant next_turn = supervisor_.turn(now);
  for (auto& outgoing : supervisor_.dispatcher().deliveries(now)) deliver(std::move(outgoing));
  const bool reaping = !unreaped_.empty() || !quarantine_commands_.empty();
  return std::min(next_turn, now + (reaping ? 20ms : 10s));
}

void Engine::reap() {
  std::erase_if(unreaped_, [this](const auto& entry) {
    const bool gone = !entry.second || entry.second->ended();
    if (gone) supervisor_.on_reaped(entry.first);
    return gone;
  });
  for (auto entry = quarantine_commands_.begin(); entry != quarantine_commands_.end();) {
    const bool ended = entry->second.ended();
    if (ended) log::info("{}: on_quarantine {}", entry->first, entry->second.fate());
    entry = ended ? quarantine_commands_.erase(entry) : std::next(entry);
  }
}

// Any message can be the end of the worker, so it is looked up for each.
void Engine::listen_to(WorkerId id) {
  workers_.at(id).flush();
  while (workers_.contains(id)) {
    const std::optional<Message> message = workers_.at(id).receive();
    if (!message) return;
    if (const auto* done = std::get_if<message::Done>(&*message)) {
      std::optional<TaskRecord> record = supervisor_.on_done(id, done->task, Clock::now());
      if (!record) continue;
      record->times = done->times;
      for (const auto& observer : observers_) observer(*record);
    } else if (std::holds_alternative<message::Ready>(*message)) {
      supervisor_.on_loaded(id);
    } else if (const auto* failed = std::get_if<message::Failed>(&*message)) {
      for (const DeviceStatus& device : supervisor_.devices(Clock::now())) {
        if (failed->refusal && device.worker == id && device.state == DeviceState::starting) {
          throw Refusal(device.name + ": " + failed->reason());
        }
      }
      supervisor_.on_failure(id, failed->reason(), Clock::now());
    }
  }
}

void Engine::deliver(Dispatcher::Outgoing outgoing) {
  const Count stream = outgoing.stream;
  if (const auto* results = std::get_if<Results>(&outgoing.item.delivery)) {
    results_[stream] += results->count;
  }
  const DeliveryPointer delivery(
      new Delivery(std::move(outgoing.item.delivery)),
      [this, stream, ticket = outgoing.item.ticket](const Delivery* gone) {
        delete gone;
        const std::scoped_lock lock(returned_mutex_);
        returned_.emplace_back(stream, ticket);
        wake();
      });
  for (const Receiver& receiver : receivers_[stream][outgoing.item.product]) receiver(delivery);
}

void Engine::sleep(std::unique_lock<std::timed_mutex>& lock, Instant at_least, Instant until) {
  std::vector<pollfd> watched{{wakeup_.get(), POLLIN}};
  for (const auto& [id, worker] : workers_) {
    watched.push_back(
        {worker.descriptor(), worker.has_unsent() ? short{POLLIN | POLLOUT} : short{POLLIN}});
  }
  const auto timeout =
      std::chrono::ceil<std::chrono::milliseconds>(std::max(until - Clock::now(), Duration{}));
  lock.unlock();
  std::this_thread::sleep_until(at_least);
  while (Clock::now() < awake_until_ && ::poll(watched.data(), watched.size(), 0) == 0) {
  }
  ::poll(watched.data(), watched.size(), static_cast<int>(timeout.count()));
  if (eventfd_t count = 0; watched.front().revents != 0) ::eventfd_read(wakeup_.get(), &count);
  lock.lock();
}

void Engine::wake() {
  if (!awake_.exchange(true)) ::eventfd_write(wakeup_.get(), 1);
}

}  // namespace spectrad
