// Takes a radio through the hops of a sweep, and puts each whole sweep into the ring.
#pragma once

#include "daemon/io/radio_reader.hpp"
#include "daemon/io/sweep_plan.hpp"

namespace spectrad {

std::unique_ptr<RadioReader> sweep_radio(const SweepPlan& plan, const InputSignal& signal,
                                         Intake& intake);

}  // namespace spectrad
