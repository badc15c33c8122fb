// The list of transports. Each folder here is one. It defines the function `Kinds
// NAME_transport()`, and has a line in CMakeLists.txt, from which `all_transports` is generated.
#pragma once

#include "config/transport.hpp"

namespace spectrad {

std::vector<Kinds> all_transports();

// The kinds of all of them together, for `read_config`.
const Kinds& all_kinds();

}  // namespace spectrad
