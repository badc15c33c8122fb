// The dispatcher with real CPU devices, under seeded schedules: samples, replies and outputs come
// in any order, and workers are lost. Each result is compared with a sum worked out directly.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "daemon/engine/worker_process.hpp"
#include "fixtures.hpp"
#include "pipeline/cpu/cpu_device.hpp"

namespace spectrad {
namespace {

constexpr Count slots = 2;

std::int32_t value_at(SampleIndex sample, Count channel) {
  return static_cast<std::int32_t>((sample * 7919 + channel * 104729) % 10007);
}

StreamPlan random_plan(Dice& dice) {
  std::string products;
  for (Count index = dice.between(1, 3); index > 0; --index) {
    const Count span = dice.between(1, dice.among<Count>({10, 500}));
    products += fmt::format(
        "p{}: {{frame: {}, overlap: {}, precision: double, stages: [slice: [[-2, ~]], {}]}},",
        index, span, dice.between(0, span / 2),
        dice.among({"magnitude", "average: 1", "average: 3", "average: 50", "average: all"}));
  }
  StreamPlan plan =
      stream_from(
          fmt::format("format: ri32_le, counts: true, buffer: 64KiB, channels: {}, planar: {}",
                      dice.between(1, 5), dice.among({1, 1, 13, 1024})),
          products)
          .plan;
  plan.sizes = choose_task_sizes(plan, dice.among<Count>({1000, 3000, 8000}), 1);
  return plan;
}

// Follows one product's deliveries.
struct Auditor {
  const StreamPlan& plan;
  const ProductPlan& product;
  SampleIndex next = 0;
  SampleIndex covered = 0;

  void operator()(const Gap& gap) {
    EXPECT_EQ(gap.first_sample, next);
    covered = next = gap.end();
  }

  void operator()(const SegmentEnd& end) {
    EXPECT_EQ(end.unused_samples, end.next_sample - covered);
    EXPECT_LT(end.next_sample, next + product.footprint.span);
    covered = next = end.next_sample;
  }

  void operator()(const Results& results) {
    ASSERT_EQ(results.first_sample, next);
    const auto [span, hop, taps, origin] = product.footprint;
    std::vector<double> expected;
    for (Count result = 0; result < results.count; ++result, next += results.frames * hop) {
      for (Count channel = 0; channel < plan.layout.channels; ++channel) {
        for (Count element = std::max<Count>(0, span - 2); element < span; ++element) {
          double sum = 0;
          for (Count frame = 0; frame < results.frames; ++frame)
            sum += value_at(next + frame * hop + element, channel);
          expected.push_back(sum / static_cast<double>(results.frames));
        }
      }
    }
    covered = next - hop + span;
    ASSERT_EQ(results.bytes(), std::ssize(expected) * 8);
    const double* wanted = expected.data();
    for (const auto& piece : results.payload) {
      for (const double value :
           std::span(reinterpret_cast<const double*>(piece.data()), piece.size() / 8)) {
        ASSERT_NEAR(value, *wanted++, 1e-9);
      }
    }
  }
};

class Schedule {
 public:
  explicit Schedule(std::uint64_t seed)
      : dice_(seed), shared_(random_plan(dice_)), ring_(shared_.plan, shared_.ring->data(), [] {}) {
    dispatcher_.add_stream(shared_.plan, ring_);
    for (const ProductPlan& product : shared_.plan.products)
      auditors_.push_back({shared_.plan, product});
    // Indices are past 32 bits from the start.
    ring_.skip(round_up(Count{1} << 32, shared_.plan.layout.run), GapCause::sender);
    workers_.resize(dice_.between(1, 3));
    for (Worker& worker : workers_) replace(worker);
  }

  void run() {
    for (int step = 0; step < 300; ++step) {
      Worker& worker = workers_[dice_.between(0, std::ssize(workers_) - 1)];
      if (dice_.one_in(8)) feed();
      if (dice_.one_in(2)) compute(worker);
      if (dice_.one_in(40)) replace(worker);
      if (dice_.one_in(6)) read_outputs();
      turn();
    }
    ring_.end_segment();
    for (int step = 0; step < 100000 && !dispatcher_.drained(); ++step) {
      for (Worker& worker : workers_) compute(worker);
      read_outputs();
      turn();
    }
    EXPECT_TRUE(dispatcher_.drained());
    for (const Auditor& auditor : auditors_) EXPECT_EQ(auditor.next, ring_.next_sample());
  }

 private:
  struct Worker {
    WorkerId id{};
    std::shared_ptr<SharedMemory> results;
    std::unique_ptr<Device> device;
    std::deque<Task> tasks;
  };

  void replace(Worker& worker) {
    EXPECT_EQ(dispatcher_.remove_worker(worker.id, false, {}, now_).unfinished,
              std::ssize(worker.tasks));
    if (!worker.tasks.empty()) {
      EXPECT_FALSE(dispatcher_.finish(worker.id, worker.tasks.front().id, now_));
    }
    worker = {WorkerId{++started_},
              std::make_shared<SharedMemory>(
                  SharedMemory::create("results", RegionPool::bytes_for(shared_.plan, slots))),
              open_cpu_device({dice_.one_in(2) ? std::optional<Count>() : 64 * KiB})};
    worker.device->load(0, shared_.plan, {shared_.ring->bytes(), worker.results->bytes()});
    dispatcher_.add_worker(worker.id, 0, slots,
                           {{worker.results, worker.results->data()}, nullptr});
    dispatcher_.set_serving(worker.id, true);
  }

  void feed() {
    const SampleLayout& layout = shared_.plan.layout;
    const SampleIndex first = ring_.next_sample();
    const std::span<std::byte> room = ring_.reserve(first);
    const Count samples = std::min(std::ssize(room) / layout.sample_bytes(),
                                   round_up(dice_.between(0, 1500), layout.run));
    auto* values = reinterpret_cast<std::int32_t*>(room.data());
    for (Count index = 0; index < samples * layout.channels; ++index) {
      values[index] =
          value_at(first + index / layout.run / layout.channels * layout.run + index % layout.run,
                   index / layout.run % layout.channels);
    }
    ring_.open_segment({});
    ring_.commit(first, samples);
    if (dice_.one_in(10)) ring_.end_segment();
    if (dice_.one_in(20)) ring_.skip(layout.run * dice_.between(1, 9), GapCause::ring_full);
  }

  void compute(Worker& worker) {
    if (worker.tasks.empty()) return;
    const Task& task = worker.tasks.front();
    const StreamPlan& plan = shared_.plan;
    EXPECT_LE(task.output.count, plan.sizes.output_bytes);
    EXPECT_LE(round_up(task.samples.end(), plan.layout.run) * plan.layout.sample_bytes(),
              plan.sizes.reach_bytes);
    worker.device->submit(task, 0);
    EXPECT_TRUE(dispatcher_.finish(worker.id, task.id, now_));
    worker.tasks.pop_front();
  }

  // Payloads are looked at only now, so one whose region was used again too soon is found out.
  void read_outputs() {
    for (const auto& [stream, item] : std::exchange(lent_, {})) {
      std::visit(auditors_[item.product], item.delivery);
      dispatcher_.hand_back(stream, item.ticket);
    }
  }

  void turn() {
    now_ += std::chrono::milliseconds(dice_.between(0, 5));
    for (const auto& assignment : dispatcher_.assign(now_)) {
      Worker& worker = *std::ranges::find(workers_, assignment.worker, &Worker::id);
      worker.tasks.push_back(assignment.task);
      EXPECT_LE(std::ssize(worker.tasks), slots);
    }
    for (auto& outgoing : dispatcher_.deliveries(now_)) lent_.push_back(std::move(outgoing));
  }

  Dice dice_;
  SharedStream shared_;
  Ring ring_;
  Dispatcher dispatcher_;
  std::vector<Worker> workers_;
  std::vector<Auditor> auditors_;
  std::vector<Dispatcher::Outgoing> lent_;
  std::uint64_t started_ = 0;
  Instant now_;
};

TEST(Dispatcher, GivesEachResultOnceAndInOrderWhateverTheSchedule) {
  for (std::uint64_t seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Schedule(seed).run();
  }
}

}  // namespace
}  // namespace spectrad
