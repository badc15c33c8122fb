// How a daemon and a worker make sure that they come from one build, before either reads a message
// or a plan from the other. An upgrade can put a new worker program under a running daemon.
//
// The daemon's first packet on a channel is a greeting that holds its build mark. The worker
// answers with the same greeting, or with a refusal. These two packets keep their layout in every
// release, whatever becomes of the messages that follow them.
#pragma once

#include "pipeline/link/channel.hpp"
#include "pipeline/link/child_process.hpp"

namespace spectrad {

// A hash of the source in pipeline/. The build system works it out, so nobody has to raise it.
const char* build_mark();

// A worker command that has no channel finds the daemon's build mark in this environment variable.
constexpr const char* build_mark_variable = "SPECTRAD_BUILD";

// Tells the user that this worker program does not belong to the daemon, and what to do.
std::string other_build_text(std::string_view worker_program);

enum class Greeted { not_yet, closed, by_same_build, by_other_build };

void send_greeting(const Channel& channel);
void send_refusal(const Channel& channel, std::string_view reason);

// Reads the peer's first packet. Anything but this build's own greeting is another build's.
Greeted receive_greeting(const Channel& channel);

// Runs a worker's `serve` command just to greet it. Throws Refusal if it is of another build.
void require_same_build(const Command& serve, Duration timeout);

}  // namespace spectrad
