// The dispatcher with real CPU devices, under seeded schedules: samples, replies and outputs come
// in any order, workers are lost, and plans change. Each result is compared with a sum worked out
// directly.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "daemon/engine/worker_process.hpp"
#include "fixtures.hpp"
#include "pipeline/cpu/cpu_device.hpp"
#include "pipeline/stages/routines.hpp"

namespace spectrad {
namespace {

constexpr Count slots = 2;

std::int32_t value_at(SampleIndex sample, Count channel) {
  return static_cast<std::int32_t>((sample * 7919 + channel * 104729) % 10007);
}

std::string random_input(Dice& dice) {
  return fmt::format("format: ri32_le, counts: true, buffer: 64KiB, channels: {}, planar: {}",
                     dice.between(1, 5), dice.among({1, 1, 13, 1024}));
}

std::string random_product(Dice& dice) {
  const Count span = dice.between(1, dice.among<Count>({10, 500}));
  return fmt::format(
      "{{frame: {}, overlap: {}, precision: double, stages: [slice: [[-2, ~]], {}]}}", span,
      dice.between(0, span / 2),
      dice.among({"magnitude", "average: 1", "average: 3", "average: 50", "average: all"}));
}

StreamPlan plan_of(const std::string& input, const std::map<std::string, std::string>& products,
                   Dice& dice) {
  std::string text;
  for (const auto& [name, product] : products) text += fmt::format("{}: {},", name, product);
  StreamPlan plan = stream_from(input, text).plan;
  plan.input().sizes = choose_task_sizes(plan.input(), dice.among<Count>({1000, 3000, 8000}), 1);
  return plan;
}

// Follows one product's deliveries.
struct Auditor {
  Count channels;
  ProductPlan product;
  SampleIndex next = 0;
  SampleIndex covered = next;
  bool was_short = false;  // Only an end or a change may follow.

  void operator()(const Events& /*events*/) const { ADD_FAILURE() << "no product detects"; }
  void operator()(const Change& /*change*/) const { ADD_FAILURE() << "no parameter changes"; }

  void operator()(const Gap& gap) {
    EXPECT_EQ(gap.first_sample, next);
    covered = next = gap.end();
  }

  void operator()(const SegmentEnd& end) {
    // A product that is removed ends where its next frame would have begun.
    if (end.next_sample != next || end.unused_samples != 0) {
      EXPECT_EQ(end.unused_samples, end.next_sample - covered);
    }
    was_short = false;
    EXPECT_LT(end.next_sample, next + product.footprint.span);
    covered = next = end.next_sample;
  }

  void operator()(const Results& results) {
    ASSERT_EQ(results.first_sample, next);
    ASSERT_FALSE(std::exchange(was_short, results.frames < product.result_frames));
    const auto [span, hop, taps, origin, group] = product.footprint;
    std::vector<double> expected;
    for (Count result = 0; result < results.count; ++result, next += results.frames * hop) {
      for (Count channel = 0; channel < channels; ++channel) {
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

// A plan, with the dispatcher that runs it.
struct Edition {
  SharedPlan shared;
  Dispatcher dispatcher;
  std::vector<std::shared_ptr<Auditor>> auditors;

  void add_stream(Ring& ring) {
    dispatcher.add_stream(std::array{shared.revision}, ring, std::array{RingMemory{}});
  }
  StreamState& state() { return dispatcher.stream(0); }

  std::vector<SampleIndex> next_frames() {
    std::vector<SampleIndex> starts;
    for (Count product = 0; product < std::ssize(shared.plan.products); ++product)
      starts.push_back(state().input_cutter().next_frame_sample(product));
    return starts;
  }
};

class Schedule {
 public:
  explicit Schedule(std::uint64_t seed)
      : dice_(seed),
        input_(random_input(dice_)),
        edition_(std::make_unique<Edition>(Edition{shared_input(change_products())})),
        ring_(plan(), edition_->shared.ring->data(), [] {}) {
    edition_->add_stream(ring_);
    for (const ProductPlan& product : plan().products)
      edition_->auditors.push_back(
          std::make_shared<Auditor>(Auditor{plan().layout.channels, product}));
    // Indices are past 32 bits from the start.
    ring_.skip(round_up(Count{1} << 32, plan().layout.granule_samples()), GapCause::sender);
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
      if (dice_.one_in(80)) reload();
      turn();
    }
    ring_.end_segment();
    for (int step = 0; step < 100000 && !dispatcher().drained(); ++step) {
      for (Worker& worker : workers_) compute(worker);
      read_outputs();
      turn();
    }
    EXPECT_TRUE(dispatcher().drained());
    for (const auto& auditor : edition_->auditors) EXPECT_EQ(auditor->next, ring_.next_sample());
  }

 private:
  struct Worker {
    WorkerId id{};
    std::shared_ptr<SharedMemory> results;
    std::unique_ptr<Device> device;
    std::deque<Task> tasks;
  };

  const RingPlan& plan() const { return edition_->shared.plan; }
  Dispatcher& dispatcher() { return edition_->dispatcher; }

  StreamPlan change_products() {
    kept_.clear();
    for (const std::string name : {"a", "b", "c"}) {
      if (products_.contains(name) && dice_.one_in(2)) {
        kept_.insert(name);
      } else if (dice_.one_in(2) || (name == "c" && products_.size() == products_.count(name))) {
        products_[name] = random_product(dice_);
      } else {
        products_.erase(name);
      }
    }
    return plan_of(input_, products_, dice_);
  }

  // Results stay lent meanwhile.
  void reload() {
    auto next =
        std::make_unique<Edition>(Edition{shared_input(change_products(), edition_->shared.ring)});
    next->add_stream(ring_);
    for (int step = 0; !edition_->state().part(next->shared.revision->plan, kept_, false); ++step) {
      turn();
      ASSERT_LT(step, 100000);
      for (Worker& worker : workers_) compute(worker);
      if (step > 100) read_outputs();
    }
    const std::vector<SampleIndex> ends = edition_->next_frames();
    next->state().succeed(edition_->state(), kept_);
    const std::vector<SampleIndex> starts = next->next_frames();
    for (std::size_t index = 0; index < starts.size(); ++index) {
      const ProductPlan& product = next->shared.plan.products[index];
      const std::optional<Count> before = plan().find(product.name);
      const SampleIndex end = before ? ends[*before] : std::ranges::min(ends);
      EXPECT_TRUE(starts[index] <= end && starts[index] > end - plan().layout.granule_samples());
      const bool stays = before && kept_.contains(product.name);
      if (before && !stays) lent_.push_back({edition_->auditors[*before], {{}, -1, Gap{end}}});
      next->auditors.push_back(stays ? edition_->auditors[*before]
                                     : std::make_shared<Auditor>(Auditor{plan().layout.channels,
                                                                         product, starts[index]}));
    }
    edition_ = std::move(next);
    for (Worker& worker : workers_) replace(worker);
  }

  void replace(Worker& worker) {
    EXPECT_EQ(dispatcher().remove_worker(worker.id, false, {}, now_).unfinished,
              std::ssize(worker.tasks));
    if (!worker.tasks.empty()) {
      EXPECT_FALSE(dispatcher().finish(worker.id, worker.tasks.front().id, now_));
    }
    worker = {
        WorkerId{++started_},
        std::make_shared<SharedMemory>(
            SharedMemory::create("results", RegionPool::bytes_for(plan(), slots))),
        open_cpu_device(cpu_routines(), {dice_.one_in(2) ? std::optional<Count>() : 64 * KiB})};
    worker.device->load(0, std::make_shared<PlanVersions>(0, plan()),
                        {edition_->shared.ring->bytes(), worker.results->bytes()});
    dispatcher().add_worker(worker.id, 0, slots,
                            {{worker.results, worker.results->data()}, nullptr});
    dispatcher().set_duty(worker.id, Duty::serves);
  }

  void feed() {
    const SampleLayout& layout = plan().layout;
    const SampleIndex first = ring_.next_sample();
    const std::span<std::byte> room = ring_.reserve(first);
    const Count samples = std::min(layout.samples_in(std::ssize(room)),
                                   round_up(dice_.between(0, 1500), layout.granule_samples()));
    auto* values = reinterpret_cast<std::int32_t*>(room.data());
    for (Count index = 0; index < samples * layout.channels; ++index) {
      values[index] = value_at(
          first + index / layout.planar / layout.channels * layout.planar + index % layout.planar,
          index / layout.planar % layout.channels);
    }
    ring_.open_segment({});
    ring_.commit(first, samples);
    if (dice_.one_in(10)) ring_.end_segment();
    if (dice_.one_in(20))
      ring_.skip(layout.granule_samples() * dice_.between(1, 9), GapCause::ring_full);
  }

  void compute(Worker& worker) {
    if (worker.tasks.empty()) return;
    const Task& task = worker.tasks.front();
    const RingPlan& plan = edition_->shared.plan;
    EXPECT_LE(task.output.count, plan.sizes.output_bytes);
    EXPECT_LE(plan.layout.bytes_of(round_up(task.samples.end(), plan.layout.granule_samples())),
              plan.sizes.reach_bytes);
    for (const Leg& leg : task.legs(plan)) worker.device->submit(task, leg, 0);
    EXPECT_TRUE(dispatcher().finish(worker.id, task.id, now_));
    worker.tasks.pop_front();
  }

  // Payloads are looked at only now, so one whose region was used again too soon is found out.
  void read_outputs() {
    for (const auto& [auditor, item] : std::exchange(lent_, {})) {
      std::visit(*auditor, item.delivery);
      if (item.ticket >= 0) dispatcher().hand_back(0, item.ticket);
    }
  }

  void turn() {
    now_ += std::chrono::milliseconds(dice_.between(0, 5));
    for (const auto& assignment : dispatcher().assign(now_)) {
      Worker& worker = *std::ranges::find(workers_, assignment.worker, &Worker::id);
      worker.tasks.push_back(assignment.task);
      EXPECT_LE(std::ssize(worker.tasks), slots);
    }
    for (auto& outgoing : dispatcher().deliveries(now_))
      lent_.emplace_back(edition_->auditors[outgoing.item.place.product], std::move(outgoing.item));
  }

  Dice dice_;
  std::string input_;
  std::map<std::string, std::string> products_;
  Kept kept_;
  std::unique_ptr<Edition> edition_;
  Ring ring_;
  std::vector<Worker> workers_;
  // One without a ticket is a gap of no samples, which asks whether a product has got that far.
  std::vector<std::pair<std::shared_ptr<Auditor>, ResultOrder::Outgoing>> lent_;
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
