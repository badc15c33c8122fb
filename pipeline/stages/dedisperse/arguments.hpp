// What the stage `dedisperse` tells its two routines.
#pragma once

#include "pipeline/base/basics.hpp"

namespace spectrad::stages {

// For samples: a long filter, done by overlap-save. Table 0 has spectra of `Routine::transforms`'
// size, and table 1 says which of them each channel takes.
struct Chirps {
  Count before = 0;  // The filter's taps before the one that has no delay.
};

// For spectra: a tree of sums. Table 0 has `TreeRow`s, and table 1, on the host, has each tree's
// `TreeShape` and then the number of rows in each of its levels.
struct Trees {
  Count bins = 1;
  Count trials = 1;
  Count spectrum_samples = 1;  // Of the stream, from one spectrum to the next.
  Count buffer_values = 0;     // In each half of the scratch memory.
};

// A tree does some neighbouring trials. It works on cells, each the mean of `thinning` spectra.
struct TreeShape {
  Count thinning = 1;
  Count trials = 0;
  Count reach = 0;   // The cells beyond its own that a sum reads.
  Count chunk = 0;   // The cells whose sums it makes at a time.
  Count levels = 0;  // A last list of rows follows them, with one for each trial.
};

// Row[t] = left[t] + right[t + shift], of the level before. In the last list, it is left[t +
// shift].
struct TreeRow {
  static constexpr std::uint32_t none = ~0U;

  std::uint32_t left = 0;
  std::uint32_t right = none;
  std::uint32_t shift = 0;
  std::uint32_t first = none;  // The least and the greatest shift with which a trial reads the row.
  std::uint32_t last = 0;
};

}  // namespace spectrad::stages
