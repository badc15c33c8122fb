#include "pipeline/link/numa.hpp"

#include <gtest/gtest.h>
#include <sched.h>

#include <fstream>
#include <thread>

namespace spectrad {
namespace {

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
