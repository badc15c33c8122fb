// Fits a configuration to the machine that is to run it.
#pragma once

#include "config/config.hpp"
#include "daemon/engine/memory_budget.hpp"

namespace spectrad {

// Finds the devices, sizes the streams' tasks for them, and sees that it all fits in memory, of
// which it has `held_bytes` already. Throws Refusal.
Hardware fit_to_machine(Config& config, Count held_bytes = 0);

// Before any thread starts or any ring is filled.
void keep_near_gpus(const Hardware& hardware);

// Says where in the configuration a refusal comes from.
template <class Action>
auto at(const std::string& place, Action action) {
  try {
    return action();
  } catch (const Refusal& refusal) {
    throw Refusal(place.empty() ? refusal.what() : place + ": " + refusal.what());
  }
}

}  // namespace spectrad
