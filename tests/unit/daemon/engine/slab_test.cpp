// Frames in slabs, through workers that are given up for dead and go on writing.
#include <gtest/gtest.h>

#include <list>

#include "daemon/engine/memory_budget.hpp"
#include "daemon/engine/worker_process.hpp"
#include "fixtures.hpp"
#include "pipeline/cpu/cpu_device.hpp"
#include "pipeline/stages/routines.hpp"

namespace spectrad {
namespace {

constexpr Count slab_slots = 2;

double ramp_at(SampleIndex sample, Count channel) {
  return static_cast<double>((sample * 31 + channel * 7) % 251);
}

// The first product goes there and back in three rounds, with two more if it is to take off its
// mean and to average. The second is whole, and shares the ring.
StreamPlan plan_with_slabs(Dice& dice, bool reduces) {
  const std::string stages = reduces ? "[detrend, fft, ifft, average: 3]" : "[fft, ifft]";
  const std::string frame = dice.among({"[11, 13, 9]", "[37, 41]", "[23, 7, 10]"});
  StreamPlan plan =
      stream_from("format: ru8, counts: true, buffer: 64KiB, channels: " +
                      std::to_string(dice.between(1, 2)),
                  "v: {precision: double, stages: " + stages + ", frame: " + frame +
                      ", overlap: " + dice.among({"0", "30%"}) + "}" +
                      dice.among({"", ", w: {precision: double, stages: [], frame: 500}"}))
          .plan;
  fit_tasks(plan, {{{"cpu"}}, 64 * KiB});
  return plan;
}

class SlabSchedule {
 public:
  explicit SlabSchedule(std::uint64_t seed)
      : dice_(seed),
        reduces_(seed % 2 == 1),
        shared_(shared_input(plan_with_slabs(dice_, reduces_))),
        ring_(shared_.plan, shared_.ring->data(), [] {}),
        next_(shared_.plan.products.size()) {
    dispatcher_.add_stream(std::array{shared_.revision}, ring_,
                           std::array{RingMemory{nullptr, shared_.slab_store->data()}});
    for (Count count = dice_.between(1, 3); count > 0; --count) hire();
  }

  void run() {
    ASSERT_EQ(shared_.plan.products.front().rounds.size(), reduces_ ? 5 : 3);
    const Count channels = shared_.plan.layout.channels;
    const Count samples = dice_.between(3000, 9000);
    std::byte* bytes = ring_.reserve(0).data();
    for (Count index = 0; index < samples * channels; ++index) {
      bytes[index] = static_cast<std::byte>(ramp_at(index / channels, index % channels));
    }
    ring_.open_segment({});
    ring_.commit(0, samples);
    ring_.end_segment();
    for (int step = 0; !dispatcher_.drained(); ++step) {
      ASSERT_LT(step, 100000) << "deadlock";
      act(std::next(workers_.begin(), dice_.between(0, std::ssize(workers_) - 1)));
      if (dice_.one_in(20)) read_outputs();
      for (const auto& assignment : dispatcher_.assign({})) {
        std::ranges::find(workers_, assignment.worker, &Worker::id)
            ->tasks.push_back(assignment.task);
      }
      for (auto& outgoing : dispatcher_.deliveries({})) lent_.push_back(std::move(outgoing));
    }
    for (const SampleIndex next : next_) EXPECT_EQ(next, samples);
  }

 private:
  struct Worker {
    WorkerId id;
    std::shared_ptr<SharedMemory> results;
    std::unique_ptr<Device> device;
    std::deque<Task> tasks;
    bool lost = false;
  };

  void hire() {
    Worker& worker = workers_.emplace_back(
        Worker{WorkerId{++hired_},
               std::make_shared<SharedMemory>(SharedMemory::create(
                   "results", RegionPool::bytes_for(shared_.plan, slab_slots))),
               open_cpu_device(cpu_routines(), {})});
    worker.device->load(
        0, std::make_shared<PlanVersions>(0, shared_.plan),
        {shared_.ring->bytes(), worker.results->bytes(), shared_.slab_store->bytes()});
    dispatcher_.add_worker(worker.id, 0, slab_slots,
                           {{worker.results, worker.results->data()}, nullptr});
    dispatcher_.set_duty(worker.id, Duty::serves);
  }

  void act(std::list<Worker>::iterator worker) {
    if (worker->lost && worker->tasks.empty()) {
      dispatcher_.reaped(worker->id);
      workers_.erase(worker);
    } else if (!worker->lost && dice_.one_in(40)) {
      dispatcher_.remove_worker(worker->id, false, {}, {});
      worker->lost = true;
      hire();
    } else if (!worker->tasks.empty() && (!worker->lost || dice_.one_in(15))) {
      worker->device->submit(worker->tasks.front(),
                             worker->tasks.front().legs(shared_.plan).front(), 0);
      EXPECT_EQ(dispatcher_.finish(worker->id, worker->tasks.front().id, {}).has_value(),
                !worker->lost);
      worker->tasks.pop_front();
    }
  }

  void read_outputs() {
    for (const auto& [stream, item] : std::exchange(lent_, {})) {
      SampleIndex& next = next_[item.place.product];
      if (const auto* results = std::get_if<Results>(&item.delivery)) {
        EXPECT_EQ(results->first_sample,
                  std::exchange(next, results->first_sample + results->samples));
        check(*results, shared_.plan.products[item.place.product]);
      } else {
        next = std::get<SegmentEnd>(item.delivery).next_sample;
      }
      dispatcher_.hand_back(stream, item.ticket);
    }
  }

  // Of each channel of a result, one after the other.
  static std::vector<double> expected(SampleIndex first, Count frames, const ProductPlan& product) {
    const Footprint footprint = product.footprint;
    std::vector<double> values(product.result.channels * footprint.span);
    for (Count row = 0; row < frames * product.result.channels; ++row) {
      const SampleIndex start = first + row / product.result.channels * footprint.hop;
      const Count channel = row % product.result.channels;
      double total = 0;
      for (Count index = 0; product.reduces() && index < footprint.span; ++index)
        total += ramp_at(start + index, channel);
      for (Count index = 0; index < footprint.span; ++index) {
        values[channel * footprint.span + index] +=
            (ramp_at(start + index, channel) - total / static_cast<double>(footprint.span)) /
            static_cast<double>(frames);
      }
    }
    return values;
  }

  void check(const Results& results, const ProductPlan& product) const {
    const Footprint footprint = product.footprint;
    const Count channels = shared_.plan.layout.channels;
    ASSERT_EQ(results.bytes(), results.count * channels * footprint.span * 8);
    std::vector<double> all;
    for (Count result = 0; result < results.count; ++result) {
      const SampleIndex first = results.first_sample + result * results.frames * footprint.hop;
      std::ranges::copy(expected(first, results.frames, product), std::back_inserter(all));
    }
    Count index = 0;
    for (const auto& piece : results.payload) {
      for (const double value :
           std::span(reinterpret_cast<const double*>(piece.data()), piece.size() / 8)) {
        if (!(std::abs(value - all[index++]) < 1e-9)) FAIL() << results.first_sample;
      }
    }
  }

  Dice dice_;
  bool reduces_;
  SharedPlan shared_;
  Ring ring_;
  Dispatcher dispatcher_;
  std::list<Worker> workers_;
  std::vector<SampleIndex> next_;
  std::vector<Dispatcher::Outgoing> lent_;
  std::uint64_t hired_ = 0;
};

TEST(Slabs, ComeThroughWholeWhateverLostWorkersStillWrite) {
  for (std::uint64_t seed = 0; seed < 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    SlabSchedule(seed).run();
  }
}

}  // namespace
}  // namespace spectrad
