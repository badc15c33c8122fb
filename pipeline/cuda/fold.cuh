// Folds a value into a sum that other threads fold into as well.
#pragma once

#include "pipeline/graph/reduction.hpp"

namespace spectrad {

__device__ inline void fold_atomically(Reduction reduction, double* sum, double value) {
  if (reduction == Reduction::average || reduction == Reduction::moments) {
    atomicAdd(sum, value);
    return;
  }
  // Doubles are ordered as their bits are: positive ones as signed integers, and negative ones in
  // reverse as unsigned integers. A NaN is given the bits that beat all others.
  const bool is_max = reduction == Reduction::max;
  const long long bits = !isnan(value) ? __double_as_longlong(value) : is_max ? ~0ULL >> 1 : ~0ULL;
  auto* as_signed = reinterpret_cast<long long*>(sum);
  auto* as_unsigned = reinterpret_cast<unsigned long long*>(sum);
  if (bits >= 0) {
    is_max ? atomicMax(as_signed, bits) : atomicMin(as_signed, bits);
  } else {
    is_max ? atomicMin(as_unsigned, bits) : atomicMax(as_unsigned, bits);
  }
}

}  // namespace spectrad
