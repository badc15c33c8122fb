// Makes one event of all the boxcars that one pulse lights up.
//
// A bright pulse also shows at every other DM, wherever that trial's track through the spectra
// crosses its own. So a boxcar belongs to any stronger one whose track it crosses.
#pragma once

#include "pipeline/graph/events.hpp"
#include "pipeline/graph/table.hpp"
#include "pipeline/stages/pulses/search.hpp"

namespace spectrad::stages {

struct PulseRule final : EventRule {
  std::unique_ptr<EventFinder> start(Count first_id) const override;

  PulseSearch search;
  Precision precision = Precision::single;
  double least_snr = 0;
  double sample_rate = 1;
  double low_frequency = 0;
  double high_frequency = 0;
  std::vector<double> dms;
};

}  // namespace spectrad::stages
