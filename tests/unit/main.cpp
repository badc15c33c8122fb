#include <gtest/gtest.h>

#include "daemon/log/log.hpp"

int main(int count, char** arguments) {
  testing::InitGoogleTest(&count, arguments);
  spectrad::log::start(spectrad::log::Style::command, spectrad::log::Level::off);
  return RUN_ALL_TESTS();
}
