// What a pool's readers and daemons make of the broker's messages.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "daemon/io/nats/packer.hpp"
#include "daemon/io/nats/sorter.hpp"

namespace spectrad::nats {
namespace {

std::string batch(Count index) {
  return fmt::format("description\n{:{}}\n", index, 1 + index % 20);
}

ResultLabel label_of(Count number, Count index, Count floor = 1) {
  return {{"a", number, floor, "b", {10 * index, 10}}, 0, std::ssize(batch(index))};
}

TEST(Sorter, GivesEachBatchOnceAndInOrderHoweverItsPartsCome) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 dice(seed);
    std::vector<std::pair<ResultLabel, std::string>> messages;
    std::string expected = "description\n";
    // The feeder has stored one piece twice.
    for (Count number = 1; number <= 30; ++number) {
      const Count index = number - (number > 10 ? 1 : 0);
      if (number != 11) expected += batch(index).substr(12);
      for (ResultLabel label = label_of(number, index); label.offset < label.bytes;
           label.offset += 7)
        messages.insert(messages.end(), 1 + dice() % 2,
                        {label, batch(index).substr(label.offset, 7)});
    }
    std::ranges::shuffle(messages, dice);
    Sorter sorter;
    std::string bytes;
    for (const auto& [label, part] : messages) bytes += sorter.add(label, part);
    ASSERT_EQ(bytes, expected) << seed;
  }
}

TEST(Sorter, WaitsForAMissingBatchUntilTheFloorHasPassedIt) {
  Sorter sorter;
  EXPECT_EQ(sorter.add(label_of(1, 0), batch(0)), batch(0));
  EXPECT_EQ(sorter.add(label_of(3, 2, 2), batch(2)), "");
  EXPECT_EQ(sorter.add(label_of(5, 4, 3), batch(4)),
            R"({"type":"gap","first_sample":10,"samples":10,"cause":"slow_reader"})"
            "\n  2\n");
  EXPECT_EQ(sorter.add(label_of(2, 1), batch(1)), "");
}

TEST(Packer, TellsOfAGapWhereItHasNoRoomEvenForEnds) {
  const std::unique_ptr<Packer> packer = pack_as_they_come({}, "a");
  const auto end_at = [&](SampleIndex sample) {
    return packer->add(std::make_shared<Delivery>(SegmentEnd{sample, 1}), false);
  };
  // Each segment is one sample. The first loss is of the one before the newest.
  SampleIndex last = 1;
  while (end_at(last) == 0) ASSERT_LT(++last, 1'000'000);
  EXPECT_EQ(end_at(last + 1), 1);
  std::string body;
  while (packer->has_batch()) body += packer->take().body;
  const std::size_t gap =
      body.find(fmt::format(R"({{"type":"gap","first_sample":{},"samples":2,)", last - 2));
  ASSERT_NE(gap, std::string::npos);
  EXPECT_LT(body.find(fmt::format(R"("next_sample":{},)", last - 2)), gap);
  EXPECT_NE(body.find(fmt::format(R"("next_sample":{},)", last + 1), gap), std::string::npos);
}

// Brokers keep these, so every later version has to read them.
TEST(Labels, OfVersion1AreRead) {
  const std::string piece =
      R"({"source":"0a","number":3,"format":"ci16_le","channels":2,"planar":1,"parts":2,)"
      R"("segment":100,"clock":"sender","offset":64,"samples":80,"stray_bytes":0,)"
      R"("time":"2030-01-01T00:00:00.000000001Z","own":64,"sample_rate":48000.0,)"
      R"("center_frequency":1000000.0,"version":1})";
  EXPECT_EQ(to_text(read_piece_label(piece).value_or(PieceLabel{})), piece);
  const std::string result =
      R"({"series":"0a","number":5,"floor":2,"source":"0b","first_sample":164,"samples":64,)"
      R"("offset":7,"bytes":90,"version":1})";
  EXPECT_EQ(to_text(read_result_label(result).value_or(ResultLabel{})), result);
  for (const auto& [good, bad] : {std::pair{"\"own\":64", "\"own\":81"},
                                  {"\"0a\"", "\"a.>\""},
                                  {"\"offset\":64", "\"offset\":-1"},
                                  {"\"version\":1", "\"version\":2"},
                                  {"}", ""}}) {
    std::string text = piece;
    EXPECT_FALSE(read_piece_label(text.replace(text.find(good), std::string(good).size(), bad)))
        << bad;
  }
}

}  // namespace
}  // namespace spectrad::nats
