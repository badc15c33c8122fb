// What `spectrad doctor` finds out about a machine. Its command prints these.
#pragma once

#include <string>
#include <vector>

namespace spectrad {

enum class Verdict { ok, note, problem };  // A note matters only for some uses.

struct Finding {
  Verdict verdict;
  std::string subject;
  std::string fact;
  std::string advice;  // What to do about a note or a problem.
};

struct DeviceFindings {
  std::vector<Finding> findings;
  std::vector<std::string> usable;  // The devices that have done a small job correctly.
};

// The CPU, NVIDIA's driver and each GPU. It starts workers, and takes a few seconds for each GPU.
DeviceFindings examine_devices();

// Memory, the limits of the process, socket buffers and the cache.
std::vector<Finding> examine_host();

}  // namespace spectrad
