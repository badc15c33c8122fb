// What the programs `spectrad` and `spectrad-bench` have in common.
#pragma once

#include <functional>
#include <string_view>

namespace spectrad {

// Runs the body of `main` with the log started, and returns the exit status. An exception is
// logged, and gives the status 2 if it is a Refusal and 1 otherwise.
int run_program(const std::function<int()>& body);

// The first argument of `spectrad-bench`. Without it, that program only points to `spectrad bench`.
constexpr std::string_view from_spectrad_bench = "run";

}  // namespace spectrad
