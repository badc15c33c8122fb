#include "pipeline/link/numa.hpp"

#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>

#include "pipeline/base/text.hpp"

namespace spectrad {

int numa_node_of(const std::string& pci_address) {
  int node = 0;
  return std::ifstream("/sys/bus/pci/devices/" + lower_case(pci_address) + "/numa_node") >> node
             ? node
             : -1;
}

std::set<int> read_number_list(const std::filesystem::path& file) {
  std::set<int> numbers;
  std::ifstream text(file);
  for (int first = 0; text >> first; text.ignore()) {
    int last = first;
    if (text.peek() == '-') text.ignore() >> last;
    for (; first <= last; ++first) numbers.insert(first);
  }
  return numbers;
}

bool keep_near(const std::set<int>& nodes, const std::filesystem::path& topology) {
  constexpr int most_nodes = 63;
  cpu_set_t allowed;
  if (nodes.empty() || *nodes.begin() < 0 || *nodes.rbegin() >= most_nodes ||
      read_number_list(topology / "online").size() < 2 ||
      ::sched_getaffinity(0, sizeof(allowed), &allowed) != 0) {
    return false;
  }
  cpu_set_t near{};
  std::uint64_t mask = 0;
  for (const int node : nodes) {
    mask |= std::uint64_t{1} << node;
    for (const int cpu : read_number_list(topology / ("node" + std::to_string(node)) / "cpulist")) {
      if (CPU_ISSET(cpu, &allowed)) CPU_SET(cpu, &near);
    }
  }
  if (::sched_setaffinity(0, sizeof(near), &near) != 0) return false;
  // A container may forbid this. Memory then comes from where the threads run, which is near too.
  ::syscall(SYS_set_mempolicy, nodes.size() == 1 ? MPOL_PREFERRED : MPOL_INTERLEAVE, &mask,
            most_nodes + 1);
  return true;
}

}  // namespace spectrad
