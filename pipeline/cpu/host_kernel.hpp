// A user's kernel on the CPU, through the host's C++ compiler.
#pragma once

#include "pipeline/device/backend.hpp"

namespace spectrad {

// Throws Refusal if it does not compile, or there is no compiler.
std::unique_ptr<Kernel> compile_for_cpu(const KernelSource& source);

}  // namespace spectrad
