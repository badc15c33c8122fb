#include "daemon/io/backlog.hpp"

#include <gtest/gtest.h>

namespace spectrad {
namespace {

PacketPointer packet_of(const Delivery& delivery) {
  return Packet::lending(std::make_shared<Delivery>(delivery), false);
}

TEST(Backlog, ShedsResultsAsGapsAndKeepsTheEndsOfSegments) {
  const std::vector<std::byte> payload(10 * MiB);
  const auto results = [&](SampleIndex first) {
    return packet_of(Results{first, 100, {}, 1, 1, {payload}});
  };
  Backlog backlog;
  for (const auto& packet :
       {results(0), results(100), packet_of(SegmentEnd{250, 50}), results(250)})
    backlog.push(packet);
  EXPECT_FALSE(backlog.overflows());
  backlog.push(results(350));
  EXPECT_TRUE(backlog.overflows());
  EXPECT_EQ(backlog.shed(), 300);
  backlog.push(results(450));
  EXPECT_EQ(backlog.shed(), 100);

  std::string lines;
  while (!backlog.empty()) lines += backlog.pop()->line;
  EXPECT_EQ(lines, R"({"type":"gap","first_sample":0,"samples":200,"cause":"slow_reader"}
{"type":"end","next_sample":250,"unused_samples":50}
{"type":"gap","first_sample":250,"samples":200,"cause":"slow_reader"}
{"type":"data","first_sample":450,"clock":"arrival","count":1,"frames":1,"bytes":10485760}
)");
}

}  // namespace
}  // namespace spectrad
