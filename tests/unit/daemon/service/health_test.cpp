#include "daemon/service/health.hpp"

#include <gtest/gtest.h>

namespace spectrad {
namespace {

using namespace std::chrono_literals;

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

TEST_F(HealthOf, AStreamThatHasDropped) {
  stream_.engine.losses.ring_full.last = now_;
  EXPECT_EQ(verdict(), "degraded dropping");
  now_ += 14s;
  EXPECT_EQ(verdict(), "degraded idle");
  now_ += 2s;
  EXPECT_EQ(verdict(), "ok idle");
}

}  // namespace
}  // namespace spectrad
