// A model of delays as the user gives it: in options, or in a file.
#pragma once

#include "pipeline/graph/stage.hpp"
#include "pipeline/stages/delay/arguments.hpp"

namespace spectrad::stages {

struct DelayStretches {
  Moment origin;
  Count channels = 1;  // With options, one stands for all.
  Count terms = 2;
  std::vector<double> numbers;  // As `Delay` lays them out.
  double largest = 0;  // The size of the largest delay at the start of a stretch, in seconds.
  double fastest = 0;  // No delay changes by more seconds in a second.
};

// Throws Refusal.
DelayStretches read_delay_stretches(const StageOptions& options);

}  // namespace spectrad::stages
