#include "daemon/engine/lag.hpp"

#include <gtest/gtest.h>

namespace spectrad {
namespace {

using namespace std::chrono_literals;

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

}  // namespace
}  // namespace spectrad
