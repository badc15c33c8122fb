// The ring, and the intake that fills it.
#include <gtest/gtest.h>

#include <cstring>

#include "daemon/engine/worker_process.hpp"
#include "daemon/io/intake.hpp"
#include "fixtures.hpp"

namespace spectrad {
namespace {

struct Bench {
  explicit Bench(const std::string& input)
      : config(stream_from("buffer: 64KiB, " + input, "p: {frame: 4, stages: []}")),
        shared(shared_input(config.plan)),
        ring(shared.plan, shared.ring->data(), [this] { ++wakes; }) {}

  Segment front() const { return std::get<Segment>(ring.front().value()); }

  StreamConfig config;
  SharedPlan shared;
  int wakes = 0;
  Ring ring;
};

TEST(Ring, FreesOnlyWhatTheProductsAndEveryHoldHaveLeft) {
  Bench bench("format: ri8");
  const auto room = [&bench] { return std::ssize(bench.ring.reserve(bench.ring.next_sample())); };
  std::optional<Ring::Hold> early(bench.ring);
  Ring::Hold late(bench.ring);
  ASSERT_EQ(room(), 64 * KiB);
  bench.ring.open_segment({});
  bench.ring.commit(0, 64 * KiB);
  int wakes = 0;
  bench.ring.await_room(64 * KiB, [&wakes] { ++wakes; });

  bench.ring.release(50000);
  late.advance(60000);
  EXPECT_EQ(room(), 0);
  EXPECT_EQ(wakes, 0);
  early->advance(40000);
  EXPECT_EQ(room(), 40000);
  EXPECT_EQ(wakes, 1);
  early.reset();
  EXPECT_EQ(room(), 50000);
}

TEST(Ring, KeepsWhatLiesBeyondABridgedGapAndFreesTheGapWithWhatLiesBefore) {
  Bench bench("format: ri8");
  const std::byte* beyond = bench.ring.reserve(30).data();
  bench.ring.open_segment({});
  bench.ring.commit(0, 10);
  bench.ring.bridge(20, GapCause::sender);
  EXPECT_EQ(bench.ring.reserve(30).data(), beyond);
  EXPECT_EQ(bench.ring.status().window, 65536);
  bench.ring.release(10);
  EXPECT_EQ(bench.ring.status().window, 65536 + 30);
}

TEST(Ring, WakesEachSideOnlyWhenItCanGoOn) {
  Bench bench("format: ri8");
  bench.ring.open_segment({});
  bench.wakes = 0;
  EXPECT_TRUE(bench.ring.await_samples(65536));
  bench.ring.commit(0, 65535);
  EXPECT_EQ(bench.wakes, 0);
  bench.ring.commit(65535, 1);
  EXPECT_EQ(bench.wakes, 1);

  bool has_room = false;
  bench.ring.await_room(65536, [&] { has_room = true; });
  EXPECT_FALSE(has_room);
  bench.ring.release(100);
  EXPECT_TRUE(has_room);
  EXPECT_EQ(bench.ring.reserve(65536).size(), 100);
}

TEST(Ring, BoundsTheSegmentsThatItRemembers) {
  Bench bench("format: ri8");
  int segments = 0;
  for (; !bench.ring.reserve(0).empty() && segments < 5000; ++segments) {
    bench.ring.open_segment({});
    bench.ring.end_segment();
  }
  EXPECT_EQ(segments, 1024);
}

// Takes what the ring has, checking that each byte is the one that was sent for its sample.
class Checker {
 public:
  explicit Checker(Bench& bench) : bench_(bench) {}

  static std::byte byte_at(Count offset) { return static_cast<std::byte>(offset % 251); }

  void take() {
    while (const auto record = bench_.ring.front()) {
      if (const Gap* gap = std::get_if<Gap>(&*record)) {
        ASSERT_EQ(gap->first_sample, next);
        next += gap->samples;
        dropped += gap->samples;
      } else if (!take(std::get<Segment>(*record))) {
        return;
      }
      bench_.ring.pop();
    }
  }

  SampleIndex next = 0;
  Count dropped = 0;

 private:
  bool take(const Segment& segment) {
    const Count width = bench_.shared.plan.layout.bytes_of(1);
    const std::byte* memory = bench_.shared.ring->data();
    Count wrong = 0;
    for (Count offset = (next - segment.first_sample) * width; offset < segment.samples * width;
         ++offset) {
      wrong += memory[(segment.position + offset) % 65536] !=
                       byte_at(segment.first_sample * width + offset)
                   ? 1
                   : 0;
    }
    EXPECT_EQ(wrong, 0);
    EXPECT_LE(segment.first_sample, next);
    next = segment.first_sample + segment.samples;
    bench_.ring.release(segment.position + segment.samples * width);
    return segment.ended;
  }

  Bench& bench_;
};

TEST(Intake, DropsWholeSamplesAndAccountsForEachHoweverTheBytesAreCut) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Dice dice(seed);
    Bench bench("format: ri24_le, when_full: drop, channels: 5, planar: " +
                std::to_string(dice.among({1, 7, 1000})));
    InputActivity activity;
    Intake intake("s", bench.config.input, bench.ring, activity);
    Checker checker(bench);
    Count sent = 0;
    for (int read = 0; read < 60; ++read) {
      const std::span<std::byte> room = intake.room();
      const Count bytes = std::min(std::ssize(room), dice.between(1, 30000));
      for (Count index = 0; index < bytes; ++index) room[index] = Checker::byte_at(sent++);
      intake.filled(bytes);
      if (dice.one_in(10)) checker.take();
    }
    const SampleLayout& layout = bench.shared.plan.layout;
    EXPECT_EQ(intake.end(), layout.samples_in(sent));
    checker.take();
    EXPECT_EQ(checker.next, layout.samples_in(sent)) << "seed " << seed;
    EXPECT_GT(checker.dropped, 0);
    EXPECT_EQ(checker.dropped, bench.ring.status().samples_dropped);
  }
}

}  // namespace
}  // namespace spectrad
