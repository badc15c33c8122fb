// Values as people type them.
#include <gmock/gmock.h>

#include "daemon/io/transports.hpp"
#include "fixtures.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Setting typed(const std::string& text) {
  return {"here", "key", Setting::Kind::text, text};
}

Count hop_with(const std::string& frame, const std::string& overlap) {
  return stream_from("format: cu8",
                     "p: {frame: " + frame + ", overlap: " + overlap + ", stages: []}")
      .plan.input()
      .products.front()
      .footprint.hop;
}

TEST(Values, ReadsEverySpellingOfARateAlike) {
  for (const char* text : {"2400000", "2.4e6", "2.4E+06", "+2400000.0", "2_400_000", "2.4M",
                           "2.4 MHz", "2400k", "2.4MS/s", "2.4Msps"}) {
    EXPECT_EQ(as_rate(typed(text)), 2400000) << text;
  }
}

TEST(Values, KeepsEveryDigitOfAHighFrequency) {
  EXPECT_EQ(as_frequency(typed("11467285156.25")), 11467285156.25);
  EXPECT_EQ(as_frequency(typed("11.46728515625GHz")), 11467285156.25);
}

TEST(Values, RefusesWhatCouldBeEitherOfTwoNumbers) {
  EXPECT_THAT([] { as_rate(typed("2,4e6")); }, ThrowsMessage<Refusal>(HasSubstr("comma")));
  EXPECT_THAT([] { as_rate(typed("2.4mhz")); }, ThrowsMessage<Refusal>(HasSubstr("milli or mega")));
  EXPECT_THAT([] { as_integer(typed("024"), 0, 99); },
              ThrowsMessage<Refusal>(HasSubstr("leading zero")));
  EXPECT_THROW(as_integer(typed("1.000"), 0, 9999), Refusal);
  EXPECT_THROW(as_duration(typed("5")), Refusal);
  EXPECT_THROW(as_duration(typed("5m")), Refusal);
}

TEST(Values, RefusesWhatIsNoNumber) {
  for (const char* text :
       {"", "nan", ".inf", "inf", "1e999", "0x10", "1 2", "1.2.3", "--1", "+-1", "12abc"}) {
    EXPECT_THROW(as_number(typed(text)), Refusal) << text;
  }
}

TEST(Values, TellsBinaryFromDecimalSizes) {
  EXPECT_EQ(as_bytes(typed("8GiB")), Count{8} << 30);
  EXPECT_EQ(as_bytes(typed("8 gb")), 8'000'000'000);
  EXPECT_EQ(as_bytes(typed("1.5M")), 3 << 19);
}

TEST(Values, ReadsEachFormOfOverlap) {
  for (const char* overlap : {"50%", "50 %", "0.5", ".5", "2048", "{samples: 2048}"}) {
    EXPECT_EQ(hop_with("4096", overlap), 2048) << overlap;
  }
  EXPECT_EQ(hop_with("7", "50%"), 4);
  EXPECT_EQ(hop_with("100", "0.29"), 71);
  EXPECT_EQ(hop_with("100", "1"), 99);
  for (const char* overlap : {"100%", "1.0", "100", "-1", "1.5"}) {
    EXPECT_THROW(hop_with("100", overlap), Refusal) << overlap;
  }
}

TEST(Values, ReadsAddresses) {
  EXPECT_EQ(as_address(typed("7100")).text(), "127.0.0.1:7100");
  EXPECT_EQ(as_address(typed("[::1]:7100")).host, "::1");
  for (const char* text : {"::1:7100", "host", "host:", "host:65536", "tcp://host:1", "10.0.0.1"}) {
    EXPECT_THROW(as_address(typed(text)), Refusal) << text;
  }
}

TEST(Config, AnswersRandomDamageWithAResultOrARefusal) {
  const std::string whole =
      "devices: [cpu]\nstreams:\n  s:\n    input: {generator: {tones: [{frequency: 0.1}]}, "
      "channels: 2}\n"
      "    products:\n      p:\n        frame: [4, 6]\n        overlap: 50%\n        outputs: "
      "[listen: 1]\n"
      "        stages: [window: hann, fft: [1], power: density, average: 3, shift, slice: [[1, "
      "3]], db]\n";
  const std::string letters = "[]{}:,-&*!#\"' \n019e.%\t\xff";
  Dice dice(1);
  int accepted = 0;
  for (int round = 0; round < 1500; ++round) {
    std::string text = whole;
    text.replace(dice.between(0, std::ssize(text) - 1), dice.between(0, 2), dice.between(0, 1),
                 letters[dice.between(0, std::ssize(letters) - 1)]);
    try {
      read_config(read_yaml_text(text, "test", "the configuration"), {}, all_kinds());
      ++accepted;
    } catch (const Refusal& refusal) {
      EXPECT_THAT(refusal.what(), testing::StartsWith("test: "));
    }
  }
  EXPECT_GT(accepted, 0);
}

}  // namespace
}  // namespace spectrad
