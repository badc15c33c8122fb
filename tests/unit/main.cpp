#include <gtest/gtest.h>

#include <cstdlib>

#include "daemon/log/log.hpp"

namespace {

// No unit test needs a GPU or privileges, so in CI none has a reason to be skipped.
class SkipsFail final : public testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo& test) override {
    if (test.result()->Skipped()) ADD_FAILURE() << "In CI a skipped test is a failure.";
  }
};

}  // namespace

int main(int count, char** arguments) {
  testing::InitGoogleTest(&count, arguments);
  if (std::getenv("CI") != nullptr)
    testing::UnitTest::GetInstance()->listeners().Append(new SkipsFail);
  spectrad::log::start(spectrad::log::Style::command, spectrad::log::Level::off);
  return RUN_ALL_TESTS();
}
