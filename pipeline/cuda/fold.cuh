// Folds a value into a sum that other threads fold into as well.
#pragma once

#include "pipeline/graph/reduction.hpp"

namespace spectrad {

__device__ inline void fold_atomically(Reduction reduction, double* sum, double value) {
  if (reduction == Reduction::average || reduction == Reduction::moments) {
    atomicAdd(sum, value);
    return;
  }
  auto* bits = reinterpret_cast<unsigned long long*>(sum);
  for (unsigned long long seen = __double_as_longlong(empty_sum(reduction));;) {
    const unsigned long long wanted =
        __double_as_longlong(fold(reduction, __longlong_as_double(seen), value));
    if (wanted == seen) return;
    const unsigned long long found = atomicCAS(bits, seen, wanted);
    if (found == seen) return;
    seen = found;
  }
}

}  // namespace spectrad
