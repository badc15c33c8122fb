#include "daemon/engine/loans.hpp"

#include <gtest/gtest.h>

#include "fixtures.hpp"

namespace spectrad {
namespace {

class OneProduct : public testing::Test {
 protected:
  Loans::Ticket lend_until(SampleIndex end) { return loans_.lend({0, 0}, end, {}, 0, {}); }

  Loans loans_{stream_from("format: cf32_le", "p: {frame: 100, stages: [fft]}").plan};
};

TEST_F(OneProduct, IsDeliveredUpToItsOldestLoan) {
  const Loans::Ticket first = lend_until(100);
  const Loans::Ticket second = lend_until(200);
  const Loans::Ticket third = lend_until(300);
  loans_.hand_back(third);
  EXPECT_EQ(loans_.delivered(), 0);
  loans_.hand_back(first);
  EXPECT_EQ(loans_.delivered(), 100);
  loans_.hand_back(second);
  EXPECT_EQ(loans_.delivered(), 300);
}

TEST_F(OneProduct, IsNotDeliveredBeforeTheEventsThatComeWithItsResults) {
  const Loans::Ticket earlier = lend_until(100);
  const Loans::Ticket results = lend_until(200);
  const Loans::Ticket events = lend_until(200);
  loans_.tie_to_previous(events);
  for (const Loans::Ticket ticket : {earlier, results}) {
    loans_.hand_back(ticket);
    EXPECT_EQ(loans_.delivered(), 100);
  }
  loans_.hand_back(events);
  EXPECT_EQ(loans_.delivered(), 200);
}

TEST_F(OneProduct, StaysDeliveredWhenEventsComeLater) {
  loans_.hand_back(lend_until(100));
  loans_.tie_to_previous(lend_until(100));
  EXPECT_EQ(loans_.delivered(), 100);
}

TEST_F(OneProduct, IsDeliveredWhileItsEndWaitsForAReader) {
  const Loans::Ticket results = lend_until(100);
  lend_until(100);
  loans_.hand_back(results);
  EXPECT_EQ(loans_.delivered(), 100);
}

}  // namespace
}  // namespace spectrad
