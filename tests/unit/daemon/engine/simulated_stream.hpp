// A stream for the simulation: its source, the arithmetic of its tasks, and its readers.
//
// Every frame is worth a number that depends on where it starts, and each product averages those.
// So a frame that is lost, doubled, put in the wrong result or given the wrong `scale` changes the
// result. Some products average the results of another, which puts a derived ring between them.
#pragma once

#include <gtest/gtest.h>

#include <cmath>

#include "config/stage_settings.hpp"
#include "daemon/engine/dispatcher.hpp"
#include "fixtures.hpp"

namespace spectrad {

class SimulatedStream {
 public:
  SimulatedStream(Dice& dice, Dispatcher& dispatcher, Count index)
      : dice_(dice),
        first_(std::make_shared<Revision>(first_revision(random_plan(dice)))),
        memories_(plan().rings.size()),
        ring(plan().input(), bytes_of(0), [] {}) {
    std::vector<RingMemory> rings;
    for (const RingPlan& each : plan().rings) {
      rings.push_back({bytes_of(std::ssize(rings))});
      next_.emplace_back(each.products.size());
    }
    for (Memory& memory : memories_) memory.fill(std::nan(""));
    dispatcher.add_stream(std::array{first_}, ring, rings);
    state_ = &dispatcher.stream(index);
  }

  const StreamPlan& plan() const { return first_->plan; }
  const StreamState& state() const { return *state_; }

  void feed() {
    const SampleIndex first = ring.next_sample();
    const Count channels = plan().input().layout.channels;
    const std::span<std::byte> room = ring.reserve(first);
    if (room.empty() && dice_.one_in(5))
      return ring.skip(dice_.between(1, 99), GapCause::ring_full);
    const Count samples = std::min(std::ssize(room) / channels, dice_.between(0, 20));
    for (Count index = 0; index < samples * channels; ++index) {
      bytes_of(0)[(room.data() - bytes_of(0) + index) % ring_bytes] =
          static_cast<std::byte>(worth(first + index / channels, index % channels));
    }
    ring.open_segment({});
    ring.commit(first, samples);
    if (dice_.one_in(30)) ring.end_segment();
  }

  // From a sample that has not come yet, and that is later than all earlier changes.
  void change_scale() {
    const StreamVersions versions = state_->hold();
    const Revision& last = *versions.revisions.back();
    auto next = std::make_shared<Revision>(last);
    next->version = last.version + 1;
    next->first_sample =
        std::max(versions.next_sample, last.first_sample + 1) + dice_.among({0, 0, 30});
    std::ranges::fill(next->plan.input().gains, scale_of(next->version));
    next->follow(last);
    changes_.push_back(next->first_sample);
    state_->revise(last.version, std::array{RevisionPointer(next)});
  }

  // A real ring is mapped twice, so that what is written past its end appears at its start.
  void mirror_derived_rings() {
    for (Memory& memory : std::span(memories_).subspan(1)) {
      for (std::size_t index = memory.size() / 2; index < memory.size(); ++index) {
        if (!std::isnan(memory[index]))
          memory[index - memory.size() / 2] = std::exchange(memory[index], std::nan(""));
      }
    }
  }

  // `results` is the worker's result memory for that ring.
  void compute(Count ring_index, const Task& task, const Job& job, std::byte* results) {
    const RingPlan& own = plan().rings[ring_index];
    const ProductPlan& product = own.products[job.product];
    const Count channels = task.channels.count;
    const JobLayout layout(product, job, channels);
    const auto at = [&](Count offset) {
      return reinterpret_cast<double*>(results + task.output.first + job.output_offset + offset);
    };
    const auto frames_in_result = static_cast<double>(job.result_frames);
    for (Count channel = 0; channel < channels; ++channel) {
      if (task.kind == Task::Kind::finish) {
        at(layout.results)[channel] =
            reinterpret_cast<double*>(results + task.input_offset)[channel] / frames_in_result;
        continue;
      }
      Count sample = job.first_sample;
      const auto sum = [&](Count frames) {
        double total = 0;
        for (; frames > 0; --frames, sample += product.footprint.hop) {
          const Count index = sample * own.layout.channels + task.channels.first + channel;
          const Count offset = (task.input_offset + own.layout.format.bytes_of(index)) % ring_bytes;
          total += own.feed ? memories_[ring_index][offset / 8]
                            : scale_of(job.version) * static_cast<double>(bytes_of(0)[offset]);
        }
        return total;
      };
      if (job.head_frames > 0) at(layout.head)[channel] = sum(job.head_frames);
      for (Count result = 0; result < job.results; ++result)
        at(layout.results)[result * channels + channel] = sum(job.result_frames) / frames_in_result;
      if (job.tail_frames > 0) at(layout.tail)[channel] = sum(job.tail_frames);
    }
  }

  // Checks the product's next delivery. With `may_fail`, its work may have been given up.
  void read(ProductPlace place, const Delivery& delivery, bool may_fail) {
    SampleIndex& next = next_[place.ring][place.product];
    if (const auto* end = std::get_if<SegmentEnd>(&delivery)) {
      EXPECT_TRUE(next <= end->next_sample && end->next_sample < next + span_of(place));
      next = end->next_sample;
    } else if (const auto* gap = std::get_if<Gap>(&delivery)) {
      EXPECT_EQ(gap->first_sample, next);
      EXPECT_TRUE(gap->cause == GapCause::ring_full || may_fail);
      next = gap->end();
    } else if (const auto* change = std::get_if<Change>(&delivery)) {
      EXPECT_EQ(std::ranges::count(changes_, change->first_sample), 1);
    } else {
      check(std::get<Results>(delivery), place, next);
    }
  }

  void expect_all_accounted_for() const {
    for (const std::vector<SampleIndex>& products : next_) {
      for (const SampleIndex next : products) EXPECT_EQ(next, ring.next_sample());
    }
  }

 private:
  static constexpr Count ring_bytes = 256;
  using Memory = std::array<double, 2 * ring_bytes / 8>;

  static double worth(SampleIndex start, Count channel) {
    return static_cast<double>((start * 31 + channel * 7) % 251);
  }
  static double scale_of(Count version) { return static_cast<double>(1 + version); }

  static StreamPlan random_plan(Dice& dice) {
    static const std::vector<StageUse> stages = read_stages(
        read_yaml_text("[slice: [[0, 1]], average: 2, average: 5, average: 20, average: all]",
                       "test", "stages"),
        {});
    StreamGraph graph{"s", {.layout = {{Scalar::u8, false}, dice.between(1, 2)}, .counts = true}};
    for (Count index = dice.between(1, 2); index > 0; --index) {
      const Count span = dice.between(1, 24);
      Chain chain{std::to_string(index), "",   {},         {span}, dice.between(0, span / 2),
                  Precision::dual,       true, {stages[0]}};
      const Count length = dice.one_in(3) ? 0 : dice.between(1, 4);
      if (length > 0) chain.stages.push_back(stages[length]);
      graph.chains.push_back(chain);
      if (length == 0 || length == 4 || dice.one_in(2)) continue;
      graph.chains.push_back({.name = "from " + chain.name, .from = Setting{.text = chain.name}});
      if (dice.one_in(2)) graph.chains.back().stages = {stages[dice.between(1, 4)]};
    }
    StreamPlan plan = plan_stream(graph).plan;
    for (RingPlan& ring : plan.rings) {
      ring.ring_bytes = ring_bytes;
      ring.sizes = choose_task_sizes(ring, 32, 1);
      ring.sizes.block_samples = ring.feed ? dice.between(1, 6) : dice.between(8, 40);
      ring.sizes.run_blocks = dice.among({1, 1, 3});
      ring.sizes.channels = dice.between(1, ring.layout.channels);
      ring.sizes.output_bytes = 8 * KiB;
    }
    return plan;
  }

  std::byte* bytes_of(Count ring_index) {
    return reinterpret_cast<std::byte*>(memories_[ring_index].data());
  }

  // The product that reads the samples, and how many of its frames make one of this product's.
  std::pair<Footprint, Count> origin_of(ProductPlace place) const {
    const std::optional<ProductPlace>& feed = plan().rings[place.ring].feed;
    const ProductPlan& first = plan().product(feed.value_or(place));
    return {first.footprint, feed ? first.result_frames : 1};
  }

  Count span_of(ProductPlace place) const {
    const auto [footprint, frames] = origin_of(place);
    return footprint.end_of(frames - 1);
  }

  void check(const Results& results, ProductPlace place, SampleIndex& next) const {
    const Count channels = plan().input().layout.channels;
    const Count hop = origin_of(place).first.hop;
    const Count frames = results.frames * origin_of(place).second;
    ASSERT_EQ(results.first_sample, next);
    ASSERT_EQ(results.bytes(), results.count * channels * 8);
    Count index = 0;
    for (const auto& piece : results.payload) {
      for (const double value :
           std::span(reinterpret_cast<const double*>(piece.data()), piece.size() / 8)) {
        double sum = 0;
        for (Count frame = 0; frame < frames; ++frame) {
          const SampleIndex start = next + (index / channels * frames + frame) * hop;
          const Count version = std::ranges::upper_bound(changes_, start) - changes_.begin();
          sum += scale_of(version) * worth(start, index % channels);
        }
        ASSERT_NEAR(value, sum / static_cast<double>(frames), 1e-9);
        ++index;
      }
    }
    next += results.count * frames * hop;
  }

  Dice& dice_;
  const RevisionPointer first_;
  std::vector<Memory> memories_;  // By ring.
  StreamState* state_ = nullptr;
  std::vector<std::vector<SampleIndex>> next_;  // For each product: all before it is accounted for.
  std::vector<SampleIndex> changes_;            // Where each version but the first begins.

 public:
  Ring ring;
  bool poisoned = false;  // Its first product kills every worker that runs it.
  Instant reader_back_at;
};

}  // namespace spectrad
