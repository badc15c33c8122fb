// The checks that need a whole configuration, and not just one stream.
#pragma once

#include "config/config.hpp"

namespace spectrad {

// Throws Refusal if two parts listen on the same port. Adds a warning for each port that is open to
// anyone, and an obstacle for each secret or file that is missing on this machine.
void review(Config& config);

}  // namespace spectrad
