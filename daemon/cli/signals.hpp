// Signals, taken by the main thread when it asks for them.
#pragma once

#include <optional>

#include "pipeline/plan/clock.hpp"

namespace spectrad {

// Holds back SIGINT, SIGTERM and SIGHUP. To be called before any thread starts.
void hold_signals();

std::optional<int> wait_for_signal(Duration timeout);

}  // namespace spectrad
