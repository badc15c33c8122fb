// How long a device may take over a task, learnt from the tasks that it has finished.
#pragma once

#include <map>

#include "daemon/engine/progress.hpp"

namespace spectrad {

class Deadlines {
 public:
  // No learnt deadline is shorter: a busy machine can keep any process waiting for a while.
  static constexpr Seconds floor{2};
  // For a kind of task that has not been seen, which may have code to load or pages to touch.
  static constexpr Seconds first_task{30};
  static constexpr Seconds first_task_per_point{1e-6};
  static constexpr double margin = 10;

  void learn(const TaskShape& shape, Duration took, Instant now);

  // Each death doubles a learnt one, so that a task that is only slow is not condemned. The first
  // is long already, and a kernel that never returns holds a device for five of them.
  Seconds allowed(const TaskShape& shape, Count deaths) const;

 private:
  struct History {
    Pace pace;
    Seconds slowest{};  // Fades with each task.
  };

  std::map<std::pair<Count, std::uint64_t>, History> kinds_;
};

}  // namespace spectrad
