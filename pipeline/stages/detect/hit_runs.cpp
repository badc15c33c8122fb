#include "pipeline/stages/detect/hit_runs.hpp"

#include <algorithm>
#include <bit>

namespace spectrad {
namespace {

// The evidence for a patch grows where more than a third of the bins are raised. In noise, at most
// a tenth are. Hits are no evidence, or neighbouring carriers would make a patch.
constexpr Count raised_evidence = 2;
constexpr Count quiet_evidence = -1;
constexpr Count evidence_for_patch = 12;
constexpr Count evidence_to_linger = 1;

// The limits of the dip in evidence that ends a walk.
constexpr Count least_dip = 6;
constexpr Count most_dip = 32;

// A signal ends after so many results without a hit, even if its patch is still raised.
constexpr Count most_lingering_results = 32;

bool has_bit(const std::uint32_t* words, Count place) {
  return (words[place / Stretches::word_bits] >> place % Stretches::word_bits & 1U) != 0;
}

Range covering(Range one, Range other) {
  if (one.count == 0 || other.count == 0) return one.count == 0 ? other : one;
  const Count first = std::min(one.first, other.first);
  return {first, std::max(one.end(), other.end()) - first};
}

// Adds a run that begins no earlier than the last of `runs`, and joins the two if they are close.
void append_run(std::vector<HitRun>& runs, const HitRun& run) {
  if (runs.empty() || run.places.first - runs.back().places.end() > RunFinder::most_quiet_bins)
    return runs.push_back(run);
  HitRun& last = runs.back();
  last = {covering(last.places, run.places), covering(last.hits, run.hits),
          last.is_patch || run.is_patch, std::min(last.quiet_results, run.quiet_results)};
}

}  // namespace

double RunFinder::value_at(Count place) const {
  const Count element = detector_.stretches.element(place);
  return precision_ == Precision::single ? reinterpret_cast<const float*>(row_.values)[element]
                                         : reinterpret_cast<const double*>(row_.values)[element];
}

double RunFinder::noise_at(Count place) const {
  return reinterpret_cast<const double*>(row_.marks)[place / detector_.stretches.length];
}

bool RunFinder::is_hit(Count place) const {
  return has_bit(
      reinterpret_cast<const std::uint32_t*>(row_.marks + detector_.stretches.hits_offset()),
      place);
}

std::vector<HitRun> RunFinder::close_hits() const {
  const Stretches& stretches = detector_.stretches;
  const auto* hits = reinterpret_cast<const std::uint32_t*>(row_.marks + stretches.hits_offset());
  std::vector<HitRun> runs;
  for (Count word = 0; word < stretches.words(); ++word) {
    for (std::uint32_t bits = hits[word]; bits != 0; bits &= bits - 1) {
      const Range hit{word * Stretches::word_bits + std::countr_zero(bits), 1};
      append_run(runs, {hit, hit});
    }
  }
  return runs;
}

Count RunFinder::evidence_at(Count place, FromMedian raised) const {
  if (is_hit(place)) return 0;
  return value_at(place) > raised(noise_at(place)) ? raised_evidence : quiet_evidence;
}

Count RunFinder::evidence_in(Range places, FromMedian raised) const {
  Count evidence = 0;
  for (Count place = places.first; place < places.end(); ++place)
    evidence += evidence_at(place, raised);
  return evidence;
}

// A patch with little evidence, or with few quiet bins of its own, ends at a shallow dip. That
// keeps a strong signal from reaching over a narrow gap to its neighbour.
Count RunFinder::Reach::deepest_dip() const {
  return std::min(most_dip, least_dip + std::min(evidence / 4, 2 * most_dip * quiet / bins));
}

// Walks from the edge towards `end`, which it does not reach. The edge follows as long as raised
// bins and hits make up for the quiet bins before them.
RunFinder::Reach RunFinder::walk(Reach from, Count end, FromMedian raised) const {
  const Count step = end > from.edge ? 1 : -1;
  Reach reach = from;
  reach.searched = from.edge;
  Reach ahead = reach;
  Count dip = 0;
  for (Count place = from.edge + step; place != end && has_bit(detector_.watched.data(), place);
       place += step) {
    reach.searched = place;
    const Count more = evidence_at(place, raised);
    const bool is_quiet = more == quiet_evidence;
    ahead = {place, ahead.evidence + more, ahead.bins + 1, ahead.quiet + (is_quiet ? 1 : 0), place};
    dip -= is_quiet ? quiet_evidence : raised_evidence;
    if (dip <= 0) {
      reach = ahead;
      dip = 0;
    }
    if (dip > reach.deepest_dip()) break;
  }
  return reach;
}

// Each place is looked at only a few times, however the hits lie.
std::vector<HitRun> RunFinder::find_patches(std::span<const HitRun> runs, FromMedian raised) const {
  std::vector<HitRun> patches;
  Count searched = -1;
  for (const HitRun& run : runs) {
    if (run.places.end() <= searched + 1) continue;
    const Reach up = walk({run.places.end() - 1, evidence_in(run.places, raised), run.places.count},
                          detector_.stretches.bins, raised);
    // Only a patch that is certain already goes down into what has been searched before.
    const Count last_patch = patches.empty() ? -1 : patches.back().places.end() - 1;
    const Count bottom = up.evidence >= evidence_for_patch ? last_patch : searched;
    const Reach down = walk({run.places.first, up.evidence, up.bins, up.quiet},
                            std::min(bottom, run.places.first - 1), raised);
    const bool is_patch = down.evidence >= evidence_for_patch;
    searched = is_patch ? up.edge : up.searched;
    if (!is_patch) continue;
    const Count first =
        !patches.empty() && down.searched == last_patch + 1 ? down.searched : down.edge;
    append_run(patches, {.places = {first, up.edge + 1 - first}, .is_patch = true});
  }
  return patches;
}

std::vector<HitRun> RunFinder::with_patches(std::vector<HitRun> runs,
                                            std::span<const HitRun> earlier,
                                            FromMedian raised) const {
  const std::vector<HitRun> patches = find_patches(runs, raised);
  runs.insert(runs.end(), patches.begin(), patches.end());
  auto next = patches.begin();
  for (const HitRun& old : earlier) {
    if (!old.is_patch || old.quiet_results >= most_lingering_results) continue;
    while (next != patches.end() && next->places.end() <= old.places.first) ++next;
    const bool is_replaced = next != patches.end() && next->places.first < old.places.end();
    if (!is_replaced && evidence_in(old.places, raised) >= evidence_to_linger)
      runs.push_back({old.places, {}, true, old.quiet_results + 1});
  }
  std::ranges::sort(runs, {}, [](const HitRun& run) { return run.places.first; });
  std::vector<HitRun> joined;
  for (const HitRun& run : runs) append_run(joined, run);
  return joined;
}

}  // namespace spectrad
