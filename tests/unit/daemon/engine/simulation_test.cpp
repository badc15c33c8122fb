// The dispatcher and the watchdog under seeded faults, with simulated workers and time.
//
// Every frame is worth a number that depends on where it starts, and a simulated worker adds those
// up. So a frame that is lost, doubled or put in the wrong result changes the result.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstring>

#include "daemon/engine/known_answer.hpp"
#include "daemon/engine/supervisor.hpp"
#include "fixtures.hpp"
#include "pipeline/graph/chain.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

constexpr Count ring_bytes = 256;

double worth(SampleIndex start, Count channel) {
  return static_cast<double>((start * 31 + channel * 7) % 251);
}

RingPlan random_plan(Dice& dice, Count devices) {
  const InputSignal signal{{{Scalar::u8, false}, dice.between(1, 2)}};
  RingPlan plan = plan_stream("s", signal);
  for (Count index = dice.between(1, 2); index > 0; --index) {
    const Count span = dice.between(1, 24);
    Chain chain{"p", {span}, dice.between(0, span / 2), Precision::dual, {stage::Slice{{{0, 1}}}}};
    if (!dice.one_in(3)) {
      chain.stages.emplace_back(
          stage::Reduce{Reduction::average, dice.among<Count>({2, 5, 20, all_frames})});
    }
    plan.products.push_back(plan_product("s", signal, chain).plan);
  }
  plan.ring_bytes = ring_bytes;
  plan.sizes = choose_task_sizes(plan, 32, std::min<Count>(devices, 2));
  plan.sizes.block_samples = dice.between(8, 40);
  plan.sizes.channels = dice.between(1, signal.layout.channels);
  plan.sizes.output_bytes = 4 * KiB;
  return plan;
}

struct SimulatedStream {
  explicit SimulatedStream(RingPlan its_plan)
      : plan(std::move(its_plan)), ring(plan, memory.data(), [] {}), next(plan.products.size()) {}

  RingPlan plan;
  std::array<std::byte, 2 * ring_bytes> memory{};
  Ring ring;
  std::vector<SampleIndex> next;  // For each product: all before it is accounted for.
  bool poisoned = false;          // Its first product kills every worker that runs it.
  Instant reader_back_at;
};

class Simulation final : Supervisor::Workers {
 public:
  explicit Simulation(std::uint64_t seed)
      : dice_(seed),
        hardware_(random_hardware()),
        supervisor_(hardware_, *this),
        faulty_(!dice_.one_in(10)) {
    for (Count index = dice_.between(1, 2); index > 0; --index) {
      SimulatedStream& stream =
          streams_.emplace_back(random_plan(dice_, std::ssize(hardware_.devices)));
      stream.poisoned = faulty_ && dice_.one_in(15);
      supervisor_.dispatcher().add_stream(stream.plan, stream.ring);
    }
  }

  void run() {
    for (int step = 0; step < 100; ++step) {
      for (SimulatedStream& stream : streams_) feed(stream);
      if (faulty_ && dice_.one_in(8)) cause_fault();
      if (dice_.one_in(100)) pause_machine();
      advance(std::chrono::milliseconds(dice_.among({1, 1, 10, 100})));
    }
    for (SimulatedStream& stream : streams_) stream.ring.end_segment();
    for (int step = 0; step < 20000 && !supervisor_.dispatcher().drained(); ++step) advance(1s);
    ASSERT_TRUE(supervisor_.dispatcher().drained()) << "deadlock";
    for (const SimulatedStream& stream : streams_) {
      for (const SampleIndex next : stream.next) EXPECT_EQ(next, stream.ring.next_sample());
    }
  }

  bool switched_off_its_poison() const {
    return streams_.front().poisoned && supervisor_.dispatcher().switched_off(0, 0);
  }

 private:
  struct Worker {
    ResultMemories memories;
    Duration pace;
    Instant busy_until;
    std::deque<Task> tasks;
    bool loaded = false;
    bool faulty = false;
    bool lies = false;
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
    for (Count stream = 0; stream <= std::ssize(streams_); ++stream) {
      const Count bytes =
          RegionPool::bytes_for(supervisor_.dispatcher().plan(stream), device.slots());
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
    EXPECT_TRUE(worker.faulty || (quarantine && standby)) << "a restart without a fault";
    worker.reaped_at = now_ + (dice_.one_in(5) ? 100s : 50ms);
  }

  void rehearse(WorkerId /*worker*/, Fault /*fault*/) override { ADD_FAILURE(); }
  void announce_quarantine(const DeviceSpec& /*device*/, const std::string& /*reason*/) override {
    EXPECT_TRUE(faulty_);
  }

  void feed(SimulatedStream& stream) {
    const SampleIndex first = stream.ring.next_sample();
    const Count channels = stream.plan.layout.channels;
    const std::span<std::byte> room = stream.ring.reserve(first);
    if (room.empty() && dice_.one_in(5))
      return stream.ring.skip(dice_.between(1, 99), GapCause::ring_full);
    const Count samples = std::min(std::ssize(room) / channels, dice_.between(0, 20));
    for (Count index = 0; index < samples * channels; ++index) {
      stream.memory[(room.data() - stream.memory.data() + index) % ring_bytes] =
          static_cast<std::byte>(worth(first + index / channels, index % channels));
    }
    stream.ring.open_segment({});
    stream.ring.commit(first, samples);
    if (dice_.one_in(30)) stream.ring.end_segment();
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

  void pause_machine() {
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
  }

  void work(WorkerId id, Worker& worker) {
    if (now_ < std::max(worker.busy_until, worker.hung_until)) return;
    if (!std::exchange(worker.loaded, true)) return supervisor_.on_loaded(id);
    if (worker.tasks.empty()) return;
    const Task task = worker.tasks.front();
    worker.tasks.pop_front();
    worker.busy_until = now_ + worker.pace;
    std::byte* memory = worker.memories[task.stream].get();
    if (task.stream == std::ssize(streams_)) {
      const auto answer = std::as_bytes(KnownAnswer::get().answer());
      std::byte* output = memory + task.output.first + task.jobs.front().output_offset;
      std::memcpy(output, answer.data(), answer.size());
      if (worker.lies) output[43] ^= std::byte{1};
    } else if (streams_[task.stream].poisoned && task.jobs.front().product == 0) {
      worker.faulty = true;
      worker.hung_until = never;
      return supervisor_.on_failure(id, "poison", now_);
    } else {
      std::memset(memory + task.output.first, 0, task.counts_bytes());
      for (const Job& job : task.jobs) compute(task, job, memory);
    }
    supervisor_.on_done(id, task.id, now_);
  }

  void compute(const Task& task, const Job& job, std::byte* memory) const {
    const SimulatedStream& stream = streams_[task.stream];
    const ProductPlan& product = stream.plan.products[job.product];
    const Count channels = task.channels.count;
    const JobLayout layout(product, job, channels);
    const auto at = [&](Count offset) {
      return reinterpret_cast<double*>(memory + task.output.first + job.output_offset + offset);
    };
    for (Count channel = 0; channel < channels; ++channel) {
      if (task.kind == Task::Kind::finish) {
        at(layout.results)[channel] =
            reinterpret_cast<double*>(memory + task.input_offset)[channel] /
            static_cast<double>(job.result_frames);
        continue;
      }
      Count sample = job.first_sample;
      const auto sum = [&](Count frames) {
        double total = 0;
        for (; frames > 0; --frames, sample += product.footprint.hop) {
          const Count offset = task.input_offset + sample * stream.plan.layout.channels +
                               task.channels.first + channel;
          total += static_cast<double>(stream.memory[offset % ring_bytes]);
        }
        return total;
      };
      if (job.head_frames > 0) at(layout.head)[channel] = sum(job.head_frames);
      for (Count result = 0; result < job.results; ++result) {
        at(layout.results)[result * channels + channel] =
            sum(product.result_frames) / static_cast<double>(product.result_frames);
      }
      if (job.tail_frames > 0) at(layout.tail)[channel] = sum(job.tail_frames);
    }
  }

  bool read(const Dispatcher::Outgoing& outgoing) {
    SimulatedStream& stream = streams_[outgoing.stream];
    if (now_ < stream.reader_back_at) return false;
    const Count product = outgoing.item.product;
    const Footprint& footprint = stream.plan.products[product].footprint;
    SampleIndex& next = stream.next[product];
    if (const auto* end = std::get_if<SegmentEnd>(&outgoing.item.delivery)) {
      EXPECT_TRUE(next <= end->next_sample && end->next_sample < next + footprint.span);
      next = end->next_sample;
    } else if (const auto* gap = std::get_if<Gap>(&outgoing.item.delivery)) {
      EXPECT_EQ(gap->first_sample, next);
      // Bad luck can also condemn a task, but only with three faults of its own.
      const bool guilty = (stream.poisoned && product == 0) || faults_ >= Work::deaths_to_condemn;
      EXPECT_TRUE(gap->cause == GapCause::ring_full || guilty);
      next = gap->end();
    } else {
      check(std::get<Results>(outgoing.item.delivery), footprint.hop, stream.plan.layout.channels,
            next);
    }
    supervisor_.dispatcher().hand_back(outgoing.stream, outgoing.item.ticket);
    return true;
  }

  static void check(const Results& results, Count hop, Count channels, SampleIndex& next) {
    ASSERT_EQ(results.first_sample, next);
    ASSERT_EQ(results.bytes(), results.count * channels * 8);
    Count index = 0;
    for (const auto& piece : results.payload) {
      for (const double value :
           std::span(reinterpret_cast<const double*>(piece.data()), piece.size() / 8)) {
        double sum = 0;
        for (Count frame = 0; frame < results.frames; ++frame) {
          sum += worth(next + (index / channels * results.frames + frame) * hop, index % channels);
        }
        ASSERT_EQ(value, sum / static_cast<double>(results.frames));
        ++index;
      }
    }
    next += results.count * results.frames * hop;
  }

  Dice dice_;
  Hardware hardware_;
  std::deque<SimulatedStream> streams_;
  Supervisor supervisor_;
  bool faulty_;
  Count faults_ = 0;
  std::map<WorkerId, Worker> workers_;
  std::vector<Dispatcher::Outgoing> lent_;
  Instant now_ = Instant{} + 1000h;
  Instant next_turn_;
};

TEST(Simulation, DeliversEveryResultOnceAndInOrderThroughAnyFaults) {
#ifdef __SANITIZE_ADDRESS__
  constexpr std::uint64_t schedules = 200;
#else
  constexpr std::uint64_t schedules = 10000;
#endif
  int switched_off = 0;
  for (std::uint64_t seed = 0; seed < schedules && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Simulation simulation(seed);
    simulation.run();
    switched_off += simulation.switched_off_its_poison() ? 1 : 0;
  }
  EXPECT_GT(switched_off, 0);
}

}  // namespace
}  // namespace spectrad
