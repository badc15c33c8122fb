// Plans, descriptions and time stamps.
#include <gtest/gtest.h>

#include "fixtures.hpp"
#include "pipeline/graph/program_builder.hpp"
#include "pipeline/link/plan_codec.hpp"

namespace spectrad {
namespace {

Description described(const std::string& input, const std::string& product) {
  return stream_from(input, "p: {" + product + "}").products.front().description;
}

TEST(Plan, TakesOneSweepOnEachSideOfTheTransform) {
  const ProductPlan plan = stream_from("format: ri8",
                                       "p: {frame: 64, stages: [detrend, window: hann, fft, slice: "
                                       "[[2, 9]], power: density, average: 4, db]}")
                               .plan.input()
                               .products.front();
  EXPECT_EQ(build_program(plan.per_frame).size(), 2);
  EXPECT_EQ(build_program(plan.per_result).size(), 1);
  EXPECT_EQ(plan.sum_reals(), 7);
}

TEST(Plan, ReachesAWorkerWhole) {
  const RingPlan plan = stream_from("format: ci8, channels: 2, scale: [1, 3]",
                                    "p: {frame: [4, 6], stages: [window: hann, fft, average: 5]}")
                            .plan.input();
  const RingPlan copy = decode_plan(encode_plan(plan));
  EXPECT_EQ(copy.gains, (std::vector{1 / 128.0, 3 / 128.0}));
  EXPECT_EQ(copy.products.at(0).result_frames, 5);
  const Pass pass = build_program(copy.products.at(0).per_frame).at(0);
  EXPECT_EQ(*pass.tables.at(1).values,
            *build_program(plan.products[0].per_frame)[0].tables[1].values);
  EXPECT_EQ(pass.transform.sizes, (std::vector<Count>{4, 6}));
  EXPECT_EQ(copy, plan);
}

TEST(Plan, NeedsARingForItsLongestFrameAndItsHolds) {
  RingPlan plan = stream_from("format: ri8", "p: {frame: 65536, stages: []}").plan.input();
  EXPECT_EQ(least_ring_bytes(plan), 64 * KiB);
  plan.held_samples = 1;
  EXPECT_EQ(least_ring_bytes(plan), 128 * KiB);
}

TEST(Description, RunsDownwardsInTheLowerSideband) {
  const Axis axis =
      described("format: ri8, sample_rate: 800, center_frequency: 1400, sideband: lower",
                "frame: 8, stages: [fft]")
          .axes.front();
  EXPECT_EQ(axis.size, 5);
  EXPECT_EQ(axis.value(0), 1400);
  EXPECT_EQ(axis.value(4), 1000);
}

TEST(Description, GivesBinNumbersForASliceAcrossTheWrap) {
  const std::string input = "format: ci8, sample_rate: 8";
  EXPECT_EQ(described(input, "frame: 8, stages: [fft, slice: [[5, 8]]]").axes.front().value(0), -3);
  const Axis across = described(input, "frame: 8, stages: [fft, slice: [[2, 6]]]").axes.front();
  EXPECT_EQ(across.name, "bin");
  EXPECT_EQ(across.value(3), 5);
}

TEST(Description, FollowsTheUnitThroughTheChain) {
  const auto unit = [](const std::string& given, const std::string& stages) {
    return described("format: ri8, unit: " + given, "frame: 8, stages: [" + stages + "]").unit;
  };
  EXPECT_EQ(unit("g", "fft, power: density"), "g^2/Hz");
  EXPECT_EQ(unit("m/s", "fft, power: spectrum"), "(m/s)^2");
  EXPECT_EQ(unit("Pa", "fft, magnitude, db: 2e-5"), "dB(2e-05 Pa)");
}

TEST(Description, PublishesTheTrueLengthOfAnAverage) {
  EXPECT_EQ(described("format: ci8, sample_rate: 2.4e6",
                      "frame: 4096, overlap: 50%, stages: [average: 100ms]")
                .samples_per_result,
            117 * 2048);
}

TEST(Timestamp, ReadsZonesAndFractions) {
  for (const char* text :
       {"2026-12-25T11:00:00.25Z", "2026-12-25 12:30:00.250+01:30", "2026-12-25t11:00:00.25z"}) {
    EXPECT_EQ(Timestamp::parse(text).value_or(Timestamp{}).iso(), "2026-12-25T11:00:00.250000000Z")
        << text;
  }
  for (const char* text :
       {"2026-12-25T11:00:00", "2026-04-31T00:00:00Z", "25/12/2026", "2026-12-25T11:00:00Zx"}) {
    EXPECT_FALSE(Timestamp::parse(text)) << text;
  }
}

TEST(Timestamp, StaysExactOverYearsOfSamples) {
  const Count ten_years = Count{3650} * 86400;
  const Timestamp later =
      Timestamp{0, 999'999'999}.after(ten_years * 2'000'000'000 + 4, 2e9).value();
  EXPECT_EQ(later.seconds, ten_years + 1);
  EXPECT_EQ(later.nanoseconds, 1);
  EXPECT_FALSE(Timestamp{}.after(Count{1} << 40, 1));
}

}  // namespace
}  // namespace spectrad
