#include "daemon/engine/engine.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <utility>

namespace spectrad {

using namespace std::chrono_literals;

Engine::Engine(Hardware hardware, std::vector<StreamPlan> plans)
    : hardware_(std::move(hardware)),
      supervisor_(hardware_.devices, *this),
      results_(plans.size()),
      wakeup_(check_call(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event")) {
  for (StreamPlan& plan : plans) {
    const SharedStream& stream = streams_.emplace_back(std::move(plan));
    Ring& ring = rings_.emplace_back(stream.plan, stream.ring.data(), [this] { wake(); });
    supervisor_.dispatcher().add_stream(stream.plan, ring);
    receivers_.emplace_back(stream.plan.products.size());
  }
}

Engine::~Engine() {
  stop();
}

void Engine::add_receiver(Count stream, Count product, Receiver receiver) {
  receivers_[stream][product].push_back(std::move(receiver));
}

void Engine::start(const std::function<void(Count, Count)>& progress) {
  Count total = 0;
  for (const SharedStream& stream : streams_) total += stream.ring.size();
  Count before = 0;
  for (const SharedStream& stream : streams_) {
    stream.ring.take_pages([&](Count done) {
      if (progress) progress(before + done, total);
    });
    before += stream.ring.size();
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

std::optional<EngineStatus> Engine::status() const {
  const std::unique_lock lock(mutex_, 2s);
  if (!lock) return std::nullopt;
  EngineStatus status{supervisor_.devices()};
  for (DeviceStatus& device : status.devices) {
    const auto found = device.worker ? workers_.find(*device.worker) : workers_.end();
    if (found != workers_.end()) device.pid = found->second.process()->pid();
  }
  const Instant now = Clock::now();
  for (Count stream = 0; stream < std::ssize(rings_); ++stream) {
    const ResultOrder& order = supervisor_.dispatcher().order(stream);
    status.streams.push_back({rings_[stream].status(), order.non_finite_samples(), results_[stream],
                              now - std::min(now, order.oldest_loan())});
  }
  return status;
}

ResultMemories Engine::start(WorkerId worker, const DeviceSpec& device) {
  return workers_.try_emplace(worker, device, hardware_.device_memory, streams_)
      .first->second.result_memories();
}

void Engine::send(WorkerId worker, const Task& task) {
  workers_.at(worker).send(task);
}

void Engine::kill(WorkerId worker) {
  const auto removed = workers_.extract(worker);
  if (removed.empty()) return;
  removed.mapped().process()->kill();
  unreaped_.push_back(removed.mapped().process());
}

void Engine::run() {
  std::unique_lock lock(mutex_);
  try {
    while (!stopping_) {
      turn();
      sleep(lock);
    }
  } catch (...) {
    failure_ = std::current_exception();
  }
  // Idle workers leave by themselves when their channels close, which lets tools that watch them
  // report. The rest are killed when this thread ends.
  for (const auto& [id, worker] : workers_) unreaped_.push_back(worker.process());
  workers_.clear();
  const Instant deadline = Clock::now() + 2s;
  for (const auto& process : unreaped_) {
    if (failure_) process->kill();
    process->ended_by(deadline);
  }
  unreaped_.clear();
}

void Engine::turn() {
  awake_ = false;
  std::unique_lock returned_lock(returned_mutex_);
  const auto returned = std::exchange(returned_, {});
  returned_lock.unlock();
  for (const auto& [stream, ticket] : returned) supervisor_.dispatcher().hand_back(stream, ticket);

  // Taken before listening, so that a reply that came while this thread was held up is not late.
  const Instant now = Clock::now();
  for (auto next = workers_.begin(); next != workers_.end();) listen_to((next++)->first);
  std::erase_if(unreaped_, [](const auto& process) { return process->ended(); });
  supervisor_.turn(now);
  for (auto& outgoing : supervisor_.dispatcher().deliveries(now)) deliver(std::move(outgoing));
}

void Engine::listen_to(WorkerId id) {
  WorkerProcess& worker = workers_.at(id);
  worker.flush();
  while (const std::optional<Message> message = worker.receive()) {
    if (const auto* done = std::get_if<message::Done>(&*message)) {
      supervisor_.on_done(id, done->task, Clock::now());
    } else if (std::holds_alternative<message::Ready>(*message)) {
      supervisor_.on_ready(id, Clock::now());
    } else if (const auto* failed = std::get_if<message::Failed>(&*message)) {
      for (const DeviceStatus& device : supervisor_.devices()) {
        if (failed->refusal && device.worker == id && device.state == DeviceState::starting) {
          throw Refusal(device.name + ": " + failed->reason());
        }
      }
      return supervisor_.on_failure(id, failed->reason(), Clock::now());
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

void Engine::sleep(std::unique_lock<std::timed_mutex>& lock) {
  std::vector<pollfd> watched{{wakeup_.get(), POLLIN}};
  for (const auto& [id, worker] : workers_) {
    watched.push_back(
        {worker.descriptor(), worker.has_unsent() ? short{POLLIN | POLLOUT} : short{POLLIN}});
  }
  const Instant now = Clock::now();
  const Instant until =
      std::clamp(supervisor_.next_turn(), now, now + (unreaped_.empty() ? 1000ms : 20ms));
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(until - now);
  lock.unlock();
  ::poll(watched.data(), watched.size(), static_cast<int>(timeout.count()));
  if (eventfd_t count = 0; watched.front().revents != 0) ::eventfd_read(wakeup_.get(), &count);
  lock.lock();
}

void Engine::wake() {
  if (!awake_.exchange(true)) ::eventfd_write(wakeup_.get(), 1);
}

}  // namespace spectrad
