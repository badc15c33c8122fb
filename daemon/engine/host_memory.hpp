// How much more memory this process can take, by the kernel's account and its cgroups' limits.
#pragma once

#include "pipeline/base/basics.hpp"

namespace spectrad {

// Memory that is in use does not count, except for file cache, which the kernel gives up on demand.
Count available_host_memory();

// The same by the cgroups' limits alone. Without a limit, it is more than any machine has.
Count room_in_cgroups();

}  // namespace spectrad
