// The input of a radio. It opens the radio on a thread of its own, and again for ever whenever that
// fails or falls silent.
#pragma once

#include "daemon/io/input.hpp"
#include "daemon/io/radio.hpp"
#include "daemon/io/sweep_plan.hpp"

namespace spectrad {

struct RadioSetup {
  std::string location;
  RadioSettings settings;
  std::optional<SweepPlan> sweep;
  RadioOpener open;
};

std::unique_ptr<Input> read_radio(const InputContext& context, RadioSetup setup);

}  // namespace spectrad
