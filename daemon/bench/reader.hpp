// The other process that reads a workload's results from a `shared_memory` output, through
// spectrad.h. It is this program, started again.
#pragma once

#include <span>
#include <string>

namespace spectrad {

constexpr std::string_view as_reader = "read";  // The program's first argument.

// The words are the socket, the seconds to read for, the bytes of a real, the reals of a value, and
// the places of some values in a result. It prints the seconds that a result takes, and then the
// two parts of each of those values. It throws unless every message has the same ones.
void read_results(std::span<const std::string> words);

}  // namespace spectrad
