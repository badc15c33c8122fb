// One piece of work for a worker. It carries no state: any device can run it, any number of times.
#pragma once

#include <array>
#include <span>

#include "pipeline/graph/plan.hpp"
#include "pipeline/graph/range_faults.hpp"

namespace spectrad {

using TaskId = std::uint64_t;

// One product's frames in a task. Where a result's frames lie partly in other blocks, the job
// gives a partial sum, which the daemon merges.
struct Job {
  Count product = 0;
  Count first_sample = 0;   // Of the first frame, counted as the task's samples are.
  Count head_frames = 0;    // Continue a result that an earlier block began.
  Count results = 0;        // Whole ones.
  Count tail_frames = 0;    // Begin a result that a later block continues.
  Count output_offset = 0;  // Within the task's output.
  Count first_frame = 0;    // Counted from the product's first in the segment,
  SampleIndex origin = 0;   // which begins here.
};

// Splits a product's frames, counted from the start of their segment, at the ends of its results.
Job split_frames(const ProductPlan& product, Range frames);

// Where a job's parts lie in its output. Each is row-major: [results, channels, values].
struct JobLayout {
  JobLayout(const ProductPlan& product, const Job& job, Count channels);

  Count head = 0;
  Count results = 0;
  Count marks = 0;
  Count tail = 0;
  Count bytes = 0;
};

// A task's output begins with this, and its jobs follow.
struct alignas(256) OutputHeader {
  std::uint64_t non_finite_samples = 0;
  std::array<RangeFaults, limits::products> range_faults;  // By product.
};

struct Slab {
  Count round = 0;
  Count index = 0;
  Count buffer = 0;  // The offset of its output in the slab store.
};

// When a task was in each part of its device, in nanoseconds of the steady clock.
struct TaskTimes {
  Range upload;
  Range compute;
  Range download;
  Count thread = 0;      // Of a CPU.
  Count stands_for = 1;  // So many tasks, where only some are timed. 0 if this one was not.
};

struct Task {
  enum class Kind : std::uint8_t {
    block,   // Reads samples from the ring.
    finish,  // Reads a merged sum from the result memory, and makes one result of it.
    slab,    // Of one channel. In the first round it reads samples, as a block does; later it reads
             // from the result memory where the last round's slabs lie, and takes its part of each.
  };

  TaskId id = 0;
  Kind kind = Kind::block;
  Count stream = 0;
  Range channels;
  Count input_offset = 0;   // In bytes. For a block, the start of a granule.
  Range samples;            // block: what the frames cover, counted from `input_offset`,
  Count first_fresh = 0;    // and the first of those that no earlier block has covered.
  Count summed_frames = 0;  // finish: the frames in the sum.
  Slab slab;

  Range output;  // Bytes of the result memory.
  Count job_count = 0;
  std::array<Job, limits::products> job_slots;

  std::span<const Job> jobs() const { return std::span(job_slots).first(job_count); }

  bool reads_samples() const {
    return kind == Kind::block || (kind == Kind::slab && slab.round == 0);
  }
  const Round& round(const RingPlan& plan) const {
    return plan.products[job_slots.front().product].rounds[slab.round];
  }

  // Appends the job, and makes room for it in the output.
  void add(Job job, const ProductPlan& product);

  // The points that it transforms: what its duration grows with.
  Count cost(const RingPlan& plan) const;
};

}  // namespace spectrad
