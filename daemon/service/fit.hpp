// Fits a configuration to the machine that is to run it.
#pragma once

#include "config/config.hpp"
#include "daemon/engine/memory_budget.hpp"

namespace spectrad {

// Finds the devices, and sizes the streams' tasks for them. Throws Refusal.
Hardware fit_to_devices(Config& config);

// Throws Refusal unless the host has memory for the rings and for a new set of workers.
// `held_bytes` of that are taken already.
void check_host_memory(const Config& config, const Hardware& hardware, Count held_bytes);

// Both, for a process that runs no configuration yet.
Hardware fit_to_machine(Config& config);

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
