// Signals, taken by the main thread when it asks for them.
#pragma once

#include <csignal>
#include <optional>

#include "pipeline/base/clock.hpp"

namespace spectrad {

// The units' RestartKillSignal, by which a restart differs from a stop.
constexpr int restart_signal = SIGUSR2;

// Holds back SIGINT, SIGTERM, SIGHUP and that. To be called before any thread starts.
void hold_signals();

std::optional<int> wait_for_signal(Duration timeout);

// Has a thread send this process SIGTERM when the standard input ends.
void stop_at_end_of_input();

bool is_told_to_stop();  // It leaves the signal to be waited for.

}  // namespace spectrad
