// A task as the daemon keeps it: with the places where its output is awaited, and its past.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "pipeline/plan/task.hpp"

namespace spectrad {

// The output of one job, for the channels of one task.
struct Part {
  enum class State { awaited, done, failed };

  Job job;
  Count channels = 0;
  State state = State::awaited;
  std::shared_ptr<const std::byte> output;
  Count non_finite_samples = 0;
};

// Whoever holds a weak pointer to it learns when all the work of a lost worker has been dealt with.
using Incident = std::shared_ptr<const void>;

struct Work {
  // After so many deaths it is a suspect: each of its jobs runs by itself on an empty worker.
  static constexpr Count deaths_to_suspect = 2;
  // After so many deaths alone, it is given up.
  static constexpr Count deaths_to_condemn = 3;

  Task task;  // Its id and its place in result memory are set each time it is handed out.
  std::vector<std::shared_ptr<Part>> parts;  // One for each job.
  Count block = 0;                           // Counts the stream's blocks.
  Range samples;                             // Of the stream, that its results are made of.
  std::vector<double> sum;                   // The input of a finishing task.
  bool counts_non_finite = false;

  Count deaths = 0;  // Of workers that were running it.
  std::optional<Count> last_device;
  std::vector<Incident> incidents;

  bool finishes() const { return task.kind == Task::Kind::finish; }
  bool suspect() const { return deaths >= deaths_to_suspect; }
  bool condemned() const { return deaths >= deaths_to_suspect + deaths_to_condemn; }

  // Moves one job into work of its own.
  Work split_off(std::size_t job, const StreamPlan& plan);
};

}  // namespace spectrad
