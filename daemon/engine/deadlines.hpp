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

  // It grows with the workers that the task has outlived, so that one that is only slow is not
  // condemned.
  Seconds allowed(const TaskShape& shape, Count deaths) const;

  // None for a kind of task that has not been seen.
  std::optional<Seconds> usual(const TaskShape& shape) const;

 private:
  struct History {
    Pace pace;
    Seconds slowest{};  // Fades with each task.
  };

  std::map<std::pair<Count, std::uint64_t>, History> kinds_;
};

}  // namespace spectrad
