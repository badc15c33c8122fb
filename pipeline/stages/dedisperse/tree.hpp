// Plans the sums along the tracks of dispersed pulses as a tree. Each level adds up pairs of
// neighbouring bands, and trials whose tracks agree within a band share that band's sum.
#pragma once

#include <span>
#include <vector>

#include "pipeline/stages/dedisperse/arguments.hpp"

namespace spectrad::stages {

struct Tree {
  TreeShape shape;
  std::vector<std::vector<TreeRow>> levels;  // With the last list.
};

enum class Tracks {
  exact,  // Each bin's delay is rounded to the nearest cell.
  // For trials in rising order. A narrow band has sums for only a few of them, as in the fast
  // transform of Zackay and Ofek (2017, ApJ 835, 11), so each level has about a row for each trial.
  shared
};

// `delays` has each bin's delay behind the highest, in spectra, for a DM of 1.
Tree plan_tree(std::span<const double> delays, std::span<const double> dms, Count thinning,
               Tracks tracks);

}  // namespace spectrad::stages
