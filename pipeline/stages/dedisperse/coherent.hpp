// The half of `dedisperse` that works on samples.
#pragma once

#include "pipeline/graph/stage.hpp"

namespace spectrad::stages {

class CoherentDedisperser {
 public:
  void lower(Lowering& chain, double dm) const;

 private:
  Memo<std::vector<double>, Routine> routine_;  // By all the numbers that it follows from.
};

}  // namespace spectrad::stages
