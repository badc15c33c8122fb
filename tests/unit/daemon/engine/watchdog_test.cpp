// The watchdog on a simulated clock, either side of each deadline.
#include "daemon/engine/watchdog.hpp"

#include <gtest/gtest.h>

#include "daemon/engine/awake_clock.hpp"

namespace spectrad {
namespace {

using namespace std::chrono_literals;
using Kind = Watchdog::Decision::Kind;
using Blame = Watchdog::Blame;
using Sequel = Watchdog::Sequel;

class Rig {
 public:
  explicit Rig(const WatchdogSettings& settings = {},
               const std::vector<Watchdog::Role>& roles = {{}})
      : watchdog(roles, settings) {
    shape.points = 1000;
  }

  // Starts and checks whatever is asked for, and says how many workers were given up.
  int inspect(std::vector<Progress> progress = {}) {
    int given_up = 0;
    for (const Watchdog::Decision& decision : watchdog.inspect(progress, now)) {
      if (decision.kind == Kind::give_up) ++given_up;
      if (decision.kind == Kind::start) watchdog.loaded(decision.worker);
      if (decision.kind != Kind::give_up && healthy) watchdog.passed_check(decision.worker, now);
    }
    return given_up;
  }

  bool overdue_after(Duration running, Count deaths = 0) {
    return inspect({{worker(), now - running, shape, deaths}}) > 0;
  }

  Sequel fail(Blame blame = Blame::device, Count device = 0) {
    const Sequel sequel = watchdog.lost(worker(device), blame, now);
    watchdog.reaped(device);
    return sequel;
  }

  WorkerId worker(Count device = 0) const { return watchdog.device(device).worker.value(); }

  Watchdog watchdog;
  Instant now = Instant{} + 1000h;
  TaskShape shape;
  bool healthy = true;
};

TEST(Watchdog, LeavesAnIdleDeviceAlone) {
  Rig rig;
  for (int step = 0; step < 1000; ++step, rig.now += 1h) EXPECT_EQ(rig.inspect(), 0);
}

TEST(Watchdog, KeepsToAGivenStallTimeout) {
  Rig rig({.stall_timeout = 500ms});
  rig.inspect();
  EXPECT_FALSE(rig.overdue_after(499ms));
  EXPECT_TRUE(rig.overdue_after(500ms));
}

TEST(Watchdog, IsPatientWithAFirstTaskAndThenLearns) {
  Rig rig;
  rig.inspect();
  EXPECT_FALSE(rig.overdue_after(29s));
  EXPECT_TRUE(rig.overdue_after(31s, 4));
  rig.watchdog.finished(rig.worker(), rig.shape, 1ms, false, rig.now);
  EXPECT_FALSE(rig.overdue_after(1999ms));
  EXPECT_TRUE(rig.overdue_after(2s));
  EXPECT_FALSE(rig.overdue_after(7999ms, 2));
  rig.watchdog.finished(rig.worker(), rig.shape, 1s, false, rig.now);
  EXPECT_FALSE(rig.overdue_after(9999ms));
  EXPECT_TRUE(rig.overdue_after(10s));
  rig.shape.kind = 4;
  EXPECT_FALSE(rig.overdue_after(29s));
}

TEST(Watchdog, IsPatientWithAUsersKernelOnlyAtItsLastTry) {
  Rig rig;
  rig.inspect();
  rig.shape.may_hold_up_others = true;
  Count deaths = 0;
  for (const Duration allowed : {2s, 2s, 4s, 8s, 30s}) {
    EXPECT_FALSE(rig.overdue_after(allowed, deaths));
    EXPECT_TRUE(rig.overdue_after(allowed + 2ms, deaths++));
  }
}

TEST(Watchdog, LetsTheStandbyStandInWhileItsWorkerIsLate) {
  Rig rig({}, {{.has_standby = true}});
  rig.inspect();
  rig.watchdog.finished(rig.worker(), rig.shape, 1ms, false, rig.now);
  rig.overdue_after(1s);
  EXPECT_EQ(rig.watchdog.duty(rig.worker()), Duty::serves) << "no other is ready yet";
  const auto duties_after = [&rig](Duration running) {
    EXPECT_FALSE(rig.overdue_after(running));
    return std::pair(rig.watchdog.duty(rig.worker()),
                     rig.watchdog.duty(rig.watchdog.device(0).standby.value()));
  };
  EXPECT_EQ(duties_after(19ms), std::pair(Duty::serves, Duty::rests));
  EXPECT_EQ(duties_after(20ms), std::pair(Duty::late, Duty::stands_in));
  rig.watchdog.finished(rig.worker(), rig.shape, 100ms, false, rig.now);
  EXPECT_EQ(duties_after(200ms), std::pair(Duty::serves, Duty::rests));
  EXPECT_EQ(duties_after(220ms), std::pair(Duty::late, Duty::stands_in));
}

TEST(Watchdog, StartsAStandbyBeforeItGivesUpTheWorker) {
  Rig rig({.stall_timeout = 1s}, {{.has_standby = true}});
  rig.inspect();
  const std::vector<Progress> overdue{{rig.worker(), rig.now - 1s, rig.shape}};
  const std::vector<Watchdog::Decision> decisions = rig.watchdog.inspect(overdue, rig.now);
  ASSERT_EQ(decisions.size(), 2);
  EXPECT_EQ(decisions.front().kind, Kind::start);
}

TEST(Watchdog, GivesUpAWorkerThatNeverStarts) {
  Rig rig;
  rig.healthy = false;
  rig.inspect();
  rig.now += 59s;
  EXPECT_EQ(rig.inspect(), 0);
  rig.now += 1s;
  EXPECT_EQ(rig.inspect(), 1);
}

TEST(Watchdog, BacksOffThenQuarantinesAndTriesAgain) {
  Rig rig;
  for (const Duration pause : {0ms, 100ms, 200ms, 400ms}) {
    rig.inspect();
    EXPECT_EQ(rig.fail().pause, pause);
    rig.now += pause;
  }
  rig.inspect();
  EXPECT_EQ(rig.fail().kind, Sequel::Kind::quarantine);
  rig.now += 9999ms;
  rig.inspect();
  EXPECT_EQ(rig.watchdog.state(0), DeviceState::quarantined);
  rig.now += 1ms;
  rig.inspect();
  EXPECT_EQ(rig.watchdog.state(0), DeviceState::running);
  EXPECT_EQ(rig.fail().kind, Sequel::Kind::quarantine);
}

TEST(Watchdog, CountsNeitherDrillsNorSuspectsAgainstADevice) {
  Rig rig;
  for (int round = 0; round < 50; ++round) {
    rig.inspect();
    EXPECT_EQ(rig.fail(round % 2 == 0 ? Blame::drill : Blame::suspect).pause, 0s);
  }
}

TEST(Watchdog, ForgivesCrashesForFinishedWorkButNotWrongAnswers) {
  for (const Blame blame : {Blame::device, Blame::wrong_answer}) {
    Rig rig;
    for (int round = 0; round < 5; ++round, rig.now += 1s) {
      rig.inspect();
      rig.watchdog.finished(rig.worker(), rig.shape, 1ms, false, rig.now);
      rig.fail(blame);
    }
    EXPECT_EQ(rig.watchdog.state(0) == DeviceState::quarantined, blame == Blame::wrong_answer);
  }
}

TEST(Watchdog, PromotesTheStandbyAtOnce) {
  Rig rig({}, {{.has_standby = true}});
  rig.inspect();
  rig.inspect();
  const WorkerId standby = rig.watchdog.device(0).standby.value();
  EXPECT_FALSE(rig.watchdog.serves(standby));
  EXPECT_EQ(rig.fail().kind, Sequel::Kind::standby_takes_over);
  EXPECT_TRUE(rig.watchdog.serves(standby));
}

TEST(Watchdog, UsesTheFallbackOnlyWhileNoOtherDeviceIsLeft) {
  Rig rig({}, {{}, {.fallback = true}});
  rig.inspect();
  EXPECT_EQ(rig.watchdog.state(1), DeviceState::reserve);
  rig.fail();
  EXPECT_TRUE(rig.watchdog.serves(rig.worker(1)));
  rig.inspect();
  EXPECT_FALSE(rig.watchdog.serves(rig.worker(1)));
}

TEST(Watchdog, StartsNoMoreWorkersBesideTooManyThatWillNotDie) {
  Rig rig;
  for (Count round = 0; round < Watchdog::most_lingering; ++round) {
    rig.inspect();
    rig.watchdog.lost(rig.worker(), Blame::drill, rig.now);
  }
  rig.inspect();
  EXPECT_EQ(rig.watchdog.state(0), DeviceState::restarting);
  rig.watchdog.reaped(0);
  rig.inspect();
  EXPECT_EQ(rig.watchdog.state(0), DeviceState::running);
}

TEST(AwakeClock, CountsNoTimeBeyondAMissedAppointment) {
  AwakeClock clock;
  const Instant start = Instant{} + 1h;
  clock.appoint(clock.read(start) + 100ms);
  EXPECT_EQ(clock.read(start + 50ms), start + 50ms);
  EXPECT_EQ(clock.read(start + 10min), start + 105ms);
  EXPECT_EQ(clock.appoint(start + 205ms), start + 10min + 100ms);
}

}  // namespace
}  // namespace spectrad
