// The half of `dedisperse` that works on the powers of spectra.
#pragma once

#include "pipeline/graph/stage.hpp"

namespace spectrad::stages {

struct Trials {
  std::vector<double> dms;  // For a range, its two ends.
  bool is_range = false;
  bool has_axis = false;
};

class IncoherentDedisperser {
 public:
  void lower(Lowering& chain, const Trials& trials) const;

  struct Planned {
    Routine routine;
    std::vector<double> dms;
    BandSums sums;
    Count work = 1;  // The additions for each bin of a spectrum.
  };

 private:
  Memo<std::vector<double>, Planned> planned_;  // By the bins' delays.
};

}  // namespace spectrad::stages
