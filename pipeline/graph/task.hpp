// One piece of work for a worker. It carries no state: any device can run it, any number of times.
#pragma once

#include <vector>

#include "pipeline/graph/dating.hpp"
#include "pipeline/graph/plan.hpp"
#include "pipeline/graph/range_faults.hpp"

namespace spectrad {

using TaskId = std::uint64_t;

// One product's frames in a task. Where a result's frames lie partly in other blocks, the job
// gives a partial sum, which the daemon merges. A task has at most one job for each product.
//
// The job of a finishing task has one result, and describes the frames that its sum was made of.
struct Job {
  Count product = 0;
  Count version = 0;        // Of the ring's plan: the values of the live parameters.
  Count first_sample = 0;   // Of the first frame, counted as the task's samples are.
  Count head_frames = 0;    // These continue a result that an earlier block began.
  Count results = 0;        // Whole results come next,
  Count result_frames = 1;  // each of so many frames.
  Count tail_frames = 0;    // These begin a result that a later block continues.

  // Where the frames lie in the stream. On a derived ring, the ring's own samples do not tell.
  SampleIndex stream_sample = 0;  // The stream's index of the first frame's first sample.
  Count stream_hop = 0;           // The stream's samples from one frame to the next.
  Count first_frame = 0;          // The number of the first frame in its segment,
  Count first_result = 0;         // and that of the first whole result.
  SampleClock clock;

  // In bytes, within the task's output. `Task::add` sets them.
  Count output_offset = 0;
  Count faults_offset = 0;  // Of the job's `RangeFaults`.

  Count frames() const { return head_frames + results * result_frames + tail_frames; }
  SampleIndex first_result_sample() const { return stream_sample + head_frames * stream_hop; }
};

// Splits a product's frames at the ends of its results, which must all have the same length. The
// frames count from the start of their segment, which is taken to be the start of the stream.
Job split_frames(const ProductPlan& product, Range frames);

// Where a job's parts lie in its output. Each is row-major: [results, channels, values].
struct JobLayout {
  JobLayout(const ProductPlan& product, const Job& job, Count channels);

  Count head = 0;
  Count results = 0;
  Count weights = 0;
  Count marks = 0;
  Count tail = 0;
  Count bytes = 0;
};

// Every part of a task's output begins at a multiple of this.
constexpr Count output_alignment = 256;

// A task's output begins with its counts, which the device clears before it computes anything: this
// header, and then the `RangeFaults` of each job. The jobs' own outputs follow.
struct OutputHeader {
  std::uint64_t non_finite_samples = 0;
};

struct Slab {
  Count round = 0;
  Count index = 0;
  Count source = Round::samples;  // That of its round.
  Count buffer = 0;               // The offset of its output in the slab store,
  Count earlier_sums = -1;        // and that of the sums that it goes on from, if there are any.
  Round::Mean mean{};             // Of the whole frame, if its round begins with `Detrend`.
};

// When a task was in each part of its device, in nanoseconds of the steady clock.
struct TaskTimes {
  Range upload;
  Range compute;
  Range download;
  Count thread = 0;      // Of a CPU.
  Count stands_for = 1;  // So many tasks, where only some are timed. 0 if this one was not.
  Count legs = 1;        // The times of upload and compute are those of one of them.
};

// One block of a task. A task that has several is a run: its blocks add to the same sums, which
// stay on the device until the last. A worker reports each leg as it is done.
struct Leg {
  Count index = 0;
  Count count = 1;        // Of the task's legs.
  Range samples;          // What its frames cover, counted as the task's samples are,
  Count first_fresh = 0;  // and the first of those that nothing earlier has covered.
  Range ends;             // Its frames are those whose last samples lie here.

  bool is_last() const { return index + 1 == count; }
  Range frames_of(const Job& job, const Footprint& footprint) const;
};

struct Task {
  enum class Kind : std::uint8_t {
    block,   // Reads samples from the ring.
    finish,  // Reads a merged sum from the result memory, and makes one result of it.
    slab,    // Of one channel. It reads samples, as a block does, or else reads from the result
             // memory where an earlier round's slabs lie, and takes its part of each.
  };

  TaskId id = 0;
  Kind kind = Kind::block;
  Count stream = 0;  // The number under which the worker has loaded the ring's plan.
  Range channels;
  Count input_offset = 0;  // In bytes. For a block, the start of a granule.
  Range samples;           // block: what the frames cover, counted from `input_offset`,
  Count first_fresh = 0;   // and the first of those that no earlier block has covered.
  Slab slab;

  Range output;  // Bytes of the result memory.
  std::vector<Job> jobs;
  std::vector<Missing> missing;  // Among its samples, with the stream's indices.

  // The bytes of counts at the start of the output.
  Count counts_bytes() const;

  bool reads_samples() const {
    return kind == Kind::block || (kind == Kind::slab && slab.source == Round::samples);
  }
  const Round& round(const RingPlan& plan) const {
    return plan.products[jobs.front().product].rounds[slab.round];
  }

  // Appends the job, and makes room for it in the output.
  void add(Job job, const ProductPlan& product);

  Count leg_count(const RingPlan& plan) const;
  std::vector<Leg> legs(const RingPlan& plan) const;

  // The points that it transforms: what its duration grows with.
  Count cost(const RingPlan& plan) const;
};

}  // namespace spectrad
