// A program that this one runs. Nothing here waits for it to die: a process that is stuck in a
// GPU's driver may never do so.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/base/clock.hpp"
#include "pipeline/link/descriptor.hpp"

namespace spectrad {

struct Command {
  std::vector<std::string> arguments;              // The program first. No shell sees them.
  std::map<std::string, std::string> environment;  // Added to the daemon's own.
};

class ChildProcess {
 public:
  // The child inherits the standard descriptors and `passed`, which maps its numbers to ours.
  explicit ChildProcess(const Command& command, const std::map<int, int>& passed = {});
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  pid_t pid() const { return pid_; }
  void kill() const;

  // True once it has ended and been reaped.
  bool ended();
  bool ended_by(Instant deadline);
  bool succeeded() const { return status_ == 0; }
  std::string fate() const;  // "exited with status 1", "was ended by SIGSEGV"

 private:
  pid_t pid_ = 0;
  std::optional<int> status_;
};

// The path of another of the project's programs, which are all installed in one folder.
std::filesystem::path program_beside_this_one(std::string_view name);

// Runs a command to its end and returns what it printed. Throws with that if it fails.
std::string output_of(const Command& command, Duration timeout, std::map<int, int> passed = {});

}  // namespace spectrad
