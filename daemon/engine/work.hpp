// A task as the daemon keeps it: with the places where its output is awaited, and its past.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "daemon/engine/copier.hpp"
#include "daemon/engine/slab_buffers.hpp"
#include "pipeline/graph/task.hpp"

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

using Parts = std::vector<std::shared_ptr<Part>>;

// What a round's slabs of one channel are made of.
struct SlabSources {
  std::vector<std::shared_ptr<const void>> keeps;  // All that they read, and their revision.
  std::vector<Count> slab_buffers;                 // Of the round's source.
};

// Whoever holds a weak pointer to it learns when all the work of a lost worker has been dealt with.
using Incident = std::shared_ptr<const void>;

struct Work {
  // After so many deaths it is a suspect: each of its jobs runs by itself on an empty worker.
  static constexpr Count deaths_to_suspect = 2;
  // After so many deaths alone, it is given up.
  static constexpr Count deaths_to_condemn = 3;

  Task task;        // Its id and its place in result memory are set each time it is handed out.
  Parts parts;      // One for each job.
  Count block = 0;  // Counts the stream's blocks.
  Range samples;    // Of the stream, that its results are made of.
  Copy sum;         // The input of a finishing task.
  std::shared_ptr<SlabBuffers> slab_buffers;   // For a slab: where it will go,
  std::shared_ptr<const SlabSources> sources;  // and what it is made of.
  bool counts_non_finite = false;

  Count deaths = 0;  // Of workers that were running it.
  std::optional<Count> last_device;
  std::vector<Incident> incidents;

  bool finishes() const { return task.kind == Task::Kind::finish; }
  // It frees what others wait for, and keeps no result memory once it is done.
  bool urgent() const { return task.kind != Task::Kind::block; }
  bool suspect() const { return deaths >= deaths_to_suspect; }
  bool condemned() const { return deaths >= deaths_to_suspect + deaths_to_condemn; }

  // Moves one job into work of its own.
  Work split_off(std::size_t job, const RingPlan& plan);

  // What goes to the worker through its result memory.
  std::span<const std::byte> handed_over() const {
    return sources ? std::as_bytes(std::span(sources->slab_buffers)) : sum.bytes();
  }
};

// Points a task at samples of the segment that begins at `position` in the ring. They count from
// the segment's start. Returns the sample from which the task counts them.
Count aim(Task& task, const RingPlan& plan, Count position, Range samples, Count first_fresh);

}  // namespace spectrad
