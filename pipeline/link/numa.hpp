// Keeps threads and memory near the GPUs that they feed, on a machine with several NUMA nodes.
#pragma once

#include <filesystem>
#include <set>

namespace spectrad {

// Negative where the machine does not say.
int numa_node_of(const std::string& pci_address);

// Reads a list such as "0-3,8".
std::set<int> read_number_list(const std::filesystem::path& file);

// For the calling thread, and the threads and programs that it starts. Memory comes from that node,
// or in turn from those. False, and without effect, if there is only one node, if one of these is
// unknown, or if none of their processors is allowed.
bool keep_near(const std::set<int>& nodes,
               const std::filesystem::path& topology = "/sys/devices/system/node");

}  // namespace spectrad
