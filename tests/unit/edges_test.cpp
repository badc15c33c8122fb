// The decisions at the daemon's edges: a slow reader's backlog, and the health.
#include <gtest/gtest.h>
#include <sched.h>

#include <fstream>
#include <thread>

#include "daemon/output/backlog.hpp"
#include "daemon/service/health.hpp"
#include "pipeline/link/numa.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;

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

class HealthOf : public testing::Test {
 protected:
  std::string verdict(std::initializer_list<DeviceState> states = {DeviceState::running}) const {
    Health health{1h, {}, {stream_}};
    for (const DeviceState state : states)
      health.devices.push_back({.state = state, .last_failure = Failure{}});
    judge(health, now_);
    return health.status + " " + health.streams.front().state;
  }

  Instant now_ = Instant{} + 100h;
  StreamHealth stream_{.input = {.state = InputState::connected, .last_arrival = now_}};
};

TEST_F(HealthOf, Devices) {
  EXPECT_EQ(verdict(), "ok flowing");
  EXPECT_EQ(verdict({DeviceState::running, DeviceState::restarting}), "degraded flowing");
  stream_.engine.ring.fill = 0.5;
  EXPECT_EQ(verdict({DeviceState::starting}), "starting waiting_for_device");
  EXPECT_EQ(verdict({DeviceState::restarting}), "down waiting_for_device");
}

TEST_F(HealthOf, AnIdleSourceEitherSideOfItsTimeout) {
  now_ += 60s;
  EXPECT_EQ(verdict(), "ok idle");
  stream_.idle_timeout = 60s;
  EXPECT_EQ(verdict(), "ok idle");
  now_ += 1ms;
  EXPECT_EQ(verdict(), "degraded idle");
}

TEST_F(HealthOf, ASourceThatASlowReaderHoldsBack) {
  now_ += 60s;
  stream_.idle_timeout = 1s;
  stream_.engine.output_delay = 2s;
  EXPECT_EQ(verdict(), "ok waiting_for_output");
  stream_.engine.output_delay = 60s;
  EXPECT_EQ(verdict(), "degraded waiting_for_output");
}

TEST_F(HealthOf, AStreamThatIsBehind) {
  stream_.engine.lag = 4s;
  EXPECT_EQ(verdict(), "ok flowing");
  stream_.engine.lag = 40s;
  EXPECT_EQ(verdict(), "degraded behind");
}

TEST(Lag, GrowsWhileAFullRingHoldsItsSourceBack) {
  Lag lag(1000);
  Instant now = Instant{} + 100h;
  lag.note_arrival(true, true, now);
  // Each second of work does half a second of samples, which have only just entered the ring.
  for (SampleIndex last = 500; last <= 40'000; last += 500) {
    lag.note_no_work();
    lag.note_arrival(true, true, now += 500ms);
    lag.note_block(last, now);
    now += 500ms;
  }
  EXPECT_EQ(lag.at(now), 40s);
  lag.note_no_work();
  EXPECT_EQ(lag.at(now += 2s), 0s);
  lag.note_arrival(true, false, now += 1h);
  EXPECT_EQ(lag.at(now + 1s), 1s);
}

TEST_F(HealthOf, AStreamThatHasDropped) {
  stream_.engine.losses.ring_full.last = now_;
  EXPECT_EQ(verdict(), "degraded dropping");
  now_ += 14s;
  EXPECT_EQ(verdict(), "degraded idle");
  now_ += 2s;
  EXPECT_EQ(verdict(), "ok idle");
}

TEST(Numa, KeepsAThreadOnTheProcessorsOfItsNode) {
  const std::filesystem::path topology = testing::TempDir() + "numa-" + std::to_string(::getpid());
  const int cpu = ::sched_getcpu();
  for (const char* node : {"node0", "node1"}) std::filesystem::create_directories(topology / node);
  std::ofstream(topology / "online") << "0-1\n";
  std::ofstream(topology / "node0/cpulist") << cpu << ",1020-1022\n";
  std::ofstream(topology / "node1/cpulist") << "1023\n";
  EXPECT_EQ(read_number_list(topology / "node0/cpulist"), (std::set{cpu, 1020, 1021, 1022}));
  std::thread([&] {
    EXPECT_FALSE(keep_near({-1, 0}, topology));
    EXPECT_FALSE(keep_near({1}, topology));
    EXPECT_TRUE(keep_near({0}, topology));
    cpu_set_t allowed{};
    ::sched_getaffinity(0, sizeof(allowed), &allowed);
    EXPECT_TRUE(CPU_COUNT(&allowed) == 1 && CPU_ISSET(cpu, &allowed));
  }).join();
  std::filesystem::remove_all(topology);
}

}  // namespace
}  // namespace spectrad
