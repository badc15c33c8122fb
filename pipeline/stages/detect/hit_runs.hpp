// Groups the hits in one channel of one result into runs, each of which belongs to one signal. The
// event joiner calls it, on the engine's thread.
//
// A noise-like signal near the threshold passes it only in scattered bins, and the finer the
// resolution, the more of them. What sets it apart from several narrow signals is that the bins
// between its hits are raised above the noise too. Such a stretch of raised bins is a patch.
#pragma once

#include <span>
#include <vector>

#include "pipeline/stages/detect/detector.hpp"

namespace spectrad {

struct HitRun {
  Range places;
  Range hits;  // From its first hit to its last. It is empty in a patch that lingers without any.
  bool is_patch = false;
  Count quiet_results = 0;  // The results for which it has lingered.
};

class RunFinder {
 public:
  // Hits always belong together if no more bins than this lie between them.
  static constexpr Count most_quiet_bins = 2;

  RunFinder(const Detector& detector, MarkedRow row)
      : detector_(detector), precision_(detector.precision), row_(row) {}

  // The runs of hits that are close to each other, in the order of their places.
  std::vector<HitRun> close_hits() const;

  // Joins those runs where they lie in a patch. `raised` gives the level of a raised bin from the
  // noise. The patches among `earlier`, the last result's runs, linger while they are still raised.
  std::vector<HitRun> with_patches(std::vector<HitRun> runs, std::span<const HitRun> earlier,
                                   FromMedian raised) const;

  // How strongly those bins speak for a patch. It is negative for plain noise.
  Count evidence_in(Range places, FromMedian raised) const;

  double value_at(Count place) const;
  double noise_at(Count place) const;

 private:
  // How far a walk outwards from a run has found raised bins.
  struct Reach {
    Count edge;      // The last place that belongs to the patch.
    Count evidence;  // For the patch, up to there.
    Count bins;      // That the patch has, up to there.
    Count quiet;     // Those of them that are neither raised nor hits.
    Count searched;  // The last place that was looked at.

    Count deepest_dip() const;
  };

  bool is_hit(Count place) const;
  Count evidence_at(Count place, FromMedian raised) const;
  Reach walk(Reach from, Count end, FromMedian raised) const;
  std::vector<HitRun> find_patches(std::span<const HitRun> runs, FromMedian raised) const;

  const Detector& detector_;
  Precision precision_;
  MarkedRow row_;
};

}  // namespace spectrad
