// A timeline of every device's uploads, compute and downloads, in the Chrome trace format.
#pragma once

#include <condition_variable>
#include <filesystem>
#include <thread>

#include "daemon/engine/engine.hpp"

namespace spectrad {

class Trace {
 public:
  static constexpr Count most_bytes = 256 * MiB;

  // Replaces the file. Throws Refusal if it cannot be written.
  Trace(const std::filesystem::path& path, const Hardware& hardware);

  // Only hands over, so that a slow disk does not change what is being traced.
  void add(const TaskRecord& record);

 private:
  void run(const std::stop_token& stop);
  std::string events_of(const TaskRecord& record) const;
  void append(const std::string& events);

  const std::string name_;
  const Instant origin_ = Clock::now();
  Descriptor file_;
  Count bytes_ = 0;

  std::mutex mutex_;
  std::condition_variable_any tick_;
  std::vector<TaskRecord> records_;
  bool taking_ = true;
  std::jthread thread_;
};

}  // namespace spectrad
