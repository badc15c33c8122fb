// A task as the daemon keeps it: with the places where its output is awaited.
#pragma once

#include <memory>
#include <vector>

#include "pipeline/plan/task.hpp"

namespace spectrad {

// The output of one job, for the channels of one task.
struct Part {
  enum class State { awaited, done };

  Job job;
  Count channels = 0;
  State state = State::awaited;
  std::shared_ptr<const std::byte> output;
  Count non_finite_samples = 0;
};

struct Work {
  Task task;  // Its id and its place in result memory are set each time it is handed out.
  std::vector<std::shared_ptr<Part>> parts;  // One for each job.
  Count block = 0;                           // Counts the stream's blocks.
  std::vector<double> sum;                   // The input of a finishing task.

  bool finishes() const { return task.kind == Task::Kind::finish; }
};

}  // namespace spectrad
