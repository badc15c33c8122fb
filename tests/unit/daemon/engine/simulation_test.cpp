// The dispatcher and the watchdog under seeded faults, with simulated workers and time.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstring>

#include "daemon/engine/known_answer.hpp"
#include "daemon/engine/supervisor.hpp"
#include "simulated_stream.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

class Simulation final : Supervisor::Workers {
 public:
  explicit Simulation(std::uint64_t seed)
      : dice_(seed),
        hardware_(random_hardware()),
        supervisor_(hardware_, *this),
        faulty_(!dice_.one_in(10)) {
    for (Count index = dice_.between(1, 2); index > 0; --index) {
      SimulatedStream& stream =
          streams_.emplace_back(dice_, supervisor_.dispatcher(), std::ssize(streams_));
      stream.poisoned = faulty_ && dice_.one_in(15);
    }
  }

  void run() {
    for (int step = 0; step < 100; ++step) {
      for (SimulatedStream& stream : streams_) feed(stream);
      if (faulty_ && dice_.one_in(8)) cause_fault();
      if (dice_.one_in(15)) delay_a_worker();
      if (dice_.one_in(60)) drain_or_undrain();
      if (dice_.one_in(100)) pause_machine();
      advance(std::chrono::milliseconds(dice_.among({1, 1, 10, 100})));
    }
    for (SimulatedStream& stream : streams_) stream.ring.end_segment();
    supervisor_.set_absence(0, Absence::none, now_);
    for (int step = 0; step < 20000 && !supervisor_.dispatcher().drained(); ++step) advance(1s);
    ASSERT_TRUE(supervisor_.dispatcher().drained()) << "deadlock";
    for (const SimulatedStream& stream : streams_) stream.expect_all_accounted_for();
    EXPECT_LE(count(&DeviceStatus::blocks_repeated), 64 + count(&DeviceStatus::blocks) / 25);
  }

  Count count(Count DeviceStatus::*counter) const {
    Count sum = 0;
    for (const DeviceStatus& device : supervisor_.devices(now_)) sum += device.*counter;
    return sum;
  }

  bool switched_off_its_poison() const {
    return streams_.front().poisoned && !streams_.front().state().switched_off().empty();
  }

 private:
  struct Worker {
    ResultMemories memories;
    Duration pace;
    Instant busy_until;
    std::deque<Task> tasks;
    Count legs_done = 0;  // Of its oldest task.
    bool loaded = false;
    bool faulty = false;
    bool lies = false;
    bool was_delayed = false;  // Since it last did anything.
    Instant hung_until;
    std::optional<Instant>
        reaped_at;  // Once it is killed. Until then it can still write and speak.
  };

  Hardware random_hardware() {
    Hardware hardware;
    for (Count index = dice_.between(1, 8); index > 0; --index) {
      hardware.devices.push_back(
          {fmt::format("d{}", index), dice_.among({DeviceKind::cpu, DeviceKind::cuda})});
    }
    if (dice_.one_in(4)) add_fallback(hardware.devices);
    if (dice_.one_in(2)) hardware.watchdog.stall_timeout = 300ms;
    return hardware;
  }

  ResultMemories start(WorkerId id, const DeviceSpec& device) override {
    Worker& worker = workers_[id];
    for (Count ring = 0; ring <= supervisor_.dispatcher().check_ring(); ++ring) {
      const Count bytes =
          RegionPool::bytes_for(supervisor_.dispatcher().plan(ring), device.slots());
      worker.memories.emplace_back(static_cast<std::byte*>(std::aligned_alloc(256, bytes)),
                                   std::free);
    }
    worker.pace = std::chrono::milliseconds(dice_.among({1, 2, 30}));
    worker.busy_until = now_ + std::chrono::milliseconds(dice_.between(1, 200));
    return worker.memories;
  }

  void send(WorkerId id, const Task& task) override {
    Worker& worker = workers_.at(id);
    if (worker.tasks.empty()) worker.busy_until = now_ + worker.pace;
    worker.tasks.push_back(task);
  }

  void kill(WorkerId id) override {
    Worker& worker = workers_.at(id);
    const auto devices = supervisor_.devices(now_);
    const bool quarantine =
        std::ranges::count(devices, DeviceState::quarantined, &DeviceStatus::state) > 0;
    const bool standby = std::ranges::count(devices, id, &DeviceStatus::worker) == 0;
    EXPECT_TRUE(worker.faulty || is_draining_ || (quarantine && standby))
        << "a restart without a fault";
    worker.reaped_at = now_ + (dice_.one_in(5) ? 100s : 50ms);
  }

  void rehearse(WorkerId /*worker*/, Fault /*fault*/) override { ADD_FAILURE(); }
  void announce_quarantine(const DeviceSpec& /*device*/, const std::string& /*reason*/) override {
    EXPECT_TRUE(faulty_);
  }

  void feed(SimulatedStream& stream) {
    stream.feed();
    if (dice_.one_in(25)) stream.change_scale();
    if (dice_.one_in(50)) stream.reader_back_at = now_ + std::chrono::seconds(dice_.between(1, 60));
  }

  void cause_fault() {
    if (workers_.empty()) return;
    auto& [id, worker] = *std::next(workers_.begin(), dice_.between(0, std::ssize(workers_) - 1));
    worker.faulty = true;
    ++faults_;
    switch (dice_.between(0, 3)) {
      case 0: return supervisor_.on_failure(id, "a crash", now_);
      case 1: worker.lies = true; return;
      case 2:
        worker.hung_until = now_ + std::chrono::milliseconds(dice_.between(100, 5000));
        return;
      default: worker.hung_until = never;
    }
  }

  // For less than any deadline, as a busy machine does. That is no fault.
  void delay_a_worker() {
    if (workers_.empty()) return;
    Worker& worker =
        std::next(workers_.begin(), dice_.between(0, std::ssize(workers_) - 1))->second;
    if (worker.faulty || std::exchange(worker.was_delayed, true)) return;
    worker.hung_until = now_ + std::chrono::milliseconds(dice_.between(30, 150));
  }

  void drain_or_undrain() {
    is_draining_ = true;
    supervisor_.set_absence(0, dice_.among({Absence::none, Absence::drained}), now_);
    is_draining_ = false;
  }

  // Only once. Up to a quarter of a deadline passes before a pause can be told from a stall.
  void pause_machine() {
    if (std::exchange(has_paused_, true)) return;
    now_ += 10min;
    for (auto& [id, worker] : workers_) worker.busy_until += 10min;
    next_turn_ = supervisor_.turn(now_);
  }

  // To the next thing that happens, but no further than `longest`.
  void advance(Duration longest) {
    Instant next = std::min(next_turn_, now_ + longest);
    for (const auto& [id, worker] : workers_) {
      if (!worker.loaded || !worker.tasks.empty())
        next = std::min(next, std::max(worker.busy_until, worker.hung_until));
    }
    now_ = std::max(next, now_ + 1us);
    for (auto& [id, worker] : workers_) work(id, worker);
    std::erase_if(workers_, [this](const auto& entry) {
      const bool gone = entry.second.reaped_at && now_ >= *entry.second.reaped_at;
      if (gone) supervisor_.on_reaped(entry.first);
      return gone;
    });
    std::erase_if(lent_, [this](const Dispatcher::Outgoing& outgoing) { return read(outgoing); });
    next_turn_ = supervisor_.turn(now_);
    for (auto& outgoing : supervisor_.dispatcher().deliveries(now_))
      lent_.push_back(std::move(outgoing));
    for (SimulatedStream& stream : streams_) stream.mirror_derived_rings();
    if (supervisor_.dispatcher().has_fed()) next_turn_ = now_;
  }

  void work(WorkerId id, Worker& worker) {
    if (now_ < std::max(worker.busy_until, worker.hung_until)) return;
    if (!std::exchange(worker.loaded, true)) return supervisor_.on_loaded(id);
    if (worker.tasks.empty()) return;
    const Task task = worker.tasks.front();
    const Dispatcher& dispatcher = supervisor_.dispatcher();
    worker.busy_until = now_ + worker.pace;
    worker.was_delayed = false;
    if (++worker.legs_done < task.leg_count(dispatcher.plan(task.stream)))
      return supervisor_.on_progress(id, task.id, now_);
    worker.legs_done = 0;
    worker.tasks.pop_front();
    std::byte* memory = worker.memories[task.stream].get();
    if (task.stream == dispatcher.check_ring()) {
      const auto answer = std::as_bytes(KnownAnswer::get().answer());
      std::byte* output = memory + task.output.first + task.jobs.front().output_offset;
      std::memcpy(output, answer.data(), answer.size());
      if (worker.lies) output[43] ^= std::byte{1};
      return void(supervisor_.on_done(id, task.id, now_));
    }
    SimulatedStream& stream = streams_[dispatcher.stream_of(task.stream)];
    const Count ring = dispatcher.index_in_stream(task.stream);
    if (stream.poisoned && ring == 0 && task.jobs.front().product == 0) {
      worker.faulty = true;
      worker.hung_until = never;
      return supervisor_.on_failure(id, "poison", now_);
    }
    std::memset(memory + task.output.first, 0, task.counts_bytes());
    for (const Job& job : task.jobs) stream.compute(ring, task, job, memory);
    supervisor_.on_done(id, task.id, now_);
  }

  bool read(const Dispatcher::Outgoing& outgoing) {
    SimulatedStream& stream = streams_[outgoing.stream];
    if (now_ < stream.reader_back_at) return false;
    const ProductPlace place = outgoing.item.place;
    // Bad luck can also condemn a task, but only with three faults of its own.
    const ProductPlace origin = stream.plan().rings[place.ring].feed.value_or(place);
    stream.read(place, outgoing.item.delivery,
                (stream.poisoned && origin.product == 0) || faults_ >= Work::deaths_to_condemn);
    supervisor_.dispatcher().hand_back(outgoing.stream, outgoing.item.ticket);
    return true;
  }

  Dice dice_;
  Hardware hardware_;
  std::deque<SimulatedStream> streams_;
  Supervisor supervisor_;
  bool faulty_;
  bool has_paused_ = false;
  bool is_draining_ = false;
  Count faults_ = 0;
  std::map<WorkerId, Worker> workers_;
  std::vector<Dispatcher::Outgoing> lent_;
  Instant now_ = Instant{} + 1000h;
  Instant next_turn_;
};

TEST(Simulation, DeliversEveryResultOnceAndInOrderThroughAnyFaults) {
#ifdef __SANITIZE_ADDRESS__
  constexpr std::uint64_t usual = 200;
#else
  constexpr std::uint64_t usual = 10000;
#endif
  const char* asked = std::getenv("SPECTRAD_SCHEDULES");
  const std::uint64_t schedules = asked != nullptr ? std::stoull(asked) : usual;
  Count repeated = 0;
  int switched_off = 0;
  const char* from = std::getenv("SPECTRAD_FIRST_SEED");
  const std::uint64_t first = from != nullptr ? std::stoull(from) : 0;
  for (std::uint64_t seed = first; seed < first + schedules && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Simulation simulation(seed);
    simulation.run();
    switched_off += simulation.switched_off_its_poison() ? 1 : 0;
    repeated += simulation.count(&DeviceStatus::blocks_repeated);
  }
  EXPECT_GT(repeated, schedules / 10);
  EXPECT_GT(switched_off, 0);
}

}  // namespace
}  // namespace spectrad
