// How far one product has been cut in a segment, and where its results begin and end. The block
// cutter has one for each product, on the engine's thread.
//
// Frames are numbered from the product's first in the segment. Offsets are as in timeline.hpp.
#pragma once

#include "daemon/engine/revision.hpp"
#include "daemon/engine/timeline.hpp"
#include "pipeline/graph/task.hpp"

namespace spectrad {

// Consecutive results of one length, as yet without their values.
struct ResultSpan {
  Results results;
  Count first_frame = 0;
  Count first_result = 0;
  Count overhang = 0;        // The last was made of so many samples beyond where the next begins.
  RevisionPointer revision;  // That of their first frames.

  // The stream's samples that they are made of.
  Range samples() const { return {results.first_sample, results.samples + overhang}; }
};

// One product's frames in a block.
struct Stretch {
  Job job;                              // Without its product, and its places in the task.
  Range offsets;                        // What the frames read of the segment. Empty if none.
  Range samples;                        // The same, in the stream.
  std::optional<ResultSpan> completed;  // The result that the job's head completes.
  ResultSpan whole;                     // The job's whole results.
  RevisionPointer revision;             // That of the job.
};

class ProductCursor {
 public:
  ProductCursor(const Revisions& revisions, ProductPlace place);

  // Frame 0 is at `origin`. The first `frames_done` were cut elsewhere, and make whole results.
  void begin(Count origin, Count frames_done = 0);

  // After `begin`: the first result has so many frames already, from that sample of the stream on.
  void continue_result(SampleIndex first_sample, Count frames);

  // Goes on from where the same product stands under another plan.
  void succeed(const ProductCursor& earlier);

  // Each frame has the last revision that begins at its first sample or before.
  const Revision& revision() const { return *revision_; }  // Of the next frame.
  ProductVersions versions() const;
  void take_up(ProductVersions versions);  // Goes on from where a predecessor stood.

  // Moves on to the next revision, if that holds from this sample on or earlier. False if not.
  bool move_on(SampleIndex next_frame_sample);

  // The first frame of the next revision. It is far away if there is none.
  Count next_revised_frame(const Timeline& timeline) const;

  const Footprint& footprint() const { return footprint_; }
  Count frames_cut() const { return frames_cut_; }
  Count open_frames() const { return frames_cut_ - open_.first_frame; }  // Of an unfinished result.
  Count next_start() const { return footprint_.start_of(frames_cut_); }
  Count next_end() const { return footprint_.end_of(frames_cut_); }

  // The stream's index at which the next result begins, or at which the unfinished one began.
  SampleIndex next_result_sample(const Timeline& timeline) const;

  // The stream's index after the last sample that a frame has read.
  SampleIndex used_until(const Timeline& timeline) const;

  // The offset at which the next result will be complete. It is far away for a whole segment.
  Count next_result_end(const Timeline& timeline) const;

  // These look at the frames below `limit`, which must all be in the ring.

  // The frame at which one job has to stop. It is `limit`, unless something changes before that.
  Count end_of_job(Count limit, const Timeline& timeline) const;
  // The offset at which the last result that the job would complete ends, or else 0.
  Count last_result_end(Count limit, const Timeline& timeline) const;
  Stretch cut(Count limit, const Timeline& timeline);

  // Ends the unfinished result, if there is one, with the frames that it has.
  std::optional<ResultSpan> end_result(const Timeline& timeline);

 private:
  struct OpenResult {
    Count number = 0;
    Count first_frame = 0;         // Negative if it began before a restart.
    SampleIndex first_sample = 0;  // These two are known once it has a frame.
    RevisionPointer revision;
  };

  SampleIndex sample_of(Count frame, const Timeline& timeline) const {
    return timeline.sample_at(footprint_.start_of(frame));
  }
  const RevisionPointer& result_revision() const {
    return open_frames() > 0 ? open_.revision : revision_;
  }
  Count first_frame_from(SampleIndex sample, const Timeline& timeline) const;
  Count next_change(const Timeline& timeline) const;
  Count end_of_result(Count first_frame, SampleIndex first_sample, const Timeline& timeline) const;
  Count end_of_open_result(const Timeline& timeline) const;
  Job split(Count limit, const Timeline& timeline) const;
  ResultSpan close_results(Count count, Count end_frame, const Timeline& timeline);

  const Revisions* revisions_;
  ProductPlace place_;
  RevisionPointer revision_;
  Count result_frames_;
  std::optional<double> aligned_seconds_;
  Count most_results_;  // That a task has room for.
  Footprint footprint_;
  Count frames_cut_ = 0;
  OpenResult open_;
};

}  // namespace spectrad
