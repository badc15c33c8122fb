// Decides what a configuration takes over from the one before it, at a reload or a restart: which
// rings and workers stay, which products go on unbroken, and which live parameters still hold.
// It changes nothing itself.
#pragma once

#include "config/config.hpp"
#include "daemon/engine/engine.hpp"

namespace spectrad {

struct Deployment;
using StreamPositions = std::map<std::string, StreamVersions>;  // By stream.

struct StreamSuccession {
  // The earlier revisions that are still needed, each planned anew for this configuration, and with
  // the version and the sample that it had.
  StreamVersions versions;
  Kept kept;
  bool keeps_ring = false;
  bool changes_parameters = false;  // If the workers stay, they have to be given a revision.
};

struct Succession {
  Hardware hardware;
  std::vector<StreamSuccession> streams;  // In the configuration's order.
  bool keeps_workers = false;
};

// For the first configuration of a process, which has been fitted to the hardware. `inherited` are
// the last process's revisions, without their plans.
Succession plan_start(const Config& config, Hardware hardware, const StreamPositions& inherited);

// Fits `config` to the machine as fit_to_machine does. The two run side by side for a moment, so
// whatever it does not share with `previous` must fit in the memory that is left. Throws Refusal.
Succession plan_reload(Config& config, const Deployment& previous,
                       const StreamPositions& positions);

}  // namespace spectrad
