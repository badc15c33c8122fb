// Makes a whole program of a user's kernel, and a compiler's complaints into one for the user.
#pragma once

#include <functional>
#include <string>

#include "pipeline/graph/plan.hpp"

namespace spectrad {

struct KernelSource {
  static constexpr const char* entry = "spectrad_user_kernel";

  // The pass has a kernel.
  KernelSource(const Pass& pass, Precision precision);

  // Throws Refusal with the first error in `log`, at the user's own line.
  [[noreturn]] void refuse(const std::string& log) const;

  UserKernel kernel;
  std::string text;  // It has no values of parameters, which each call brings.
};

std::vector<KernelSource> kernels_of(const RingPlan& plan);

}  // namespace spectrad
