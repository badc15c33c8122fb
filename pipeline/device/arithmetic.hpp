// Powers and magnitudes that behave well at the ends of the floating-point range. The sweeps and
// the fused kernels of both devices use them. This text is also compiled with the GPU's fused
// kernels, where there are no headers.
#pragma once

#ifdef __CUDACC_RTC__
#define SPECTRAD_HOST_DEVICE
#else
#include <math.h>  // NOLINT(modernize-deprecated-headers): NVRTC has these names outside std.

#include "pipeline/base/basics.hpp"
#endif

namespace spectrad {

// The result is 0 only if the value is. A square that would round to 0 becomes the smallest
// positive number, so that an underflow can be told from silence later, also in a sum.
template <class Real>
SPECTRAD_HOST_DEVICE inline Real power_of(Real real, Real imaginary) {
  constexpr auto tiniest = static_cast<Real>(sizeof(Real) == 4 ? 0x1p-149 : 0x1p-1074);
  const Real size = fabs(real) + fabs(imaginary);
  const Real least = size < tiniest ? size : tiniest;
  const Real power = real * real + imaginary * imaginary;
  return least > power ? least : power;
}

// A very large or very small value is scaled by a power of two while it is squared, which is
// exact. Unlike hypot, this vectorises.
template <class Real>
SPECTRAD_HOST_DEVICE inline Real magnitude_of(Real real, Real imaginary) {
  constexpr auto large = static_cast<Real>(sizeof(Real) == 4 ? 0x1p50 : 0x1p450);
  constexpr auto step = static_cast<Real>(sizeof(Real) == 4 ? 0x1p90 : 0x1p600);
  const Real size = fabs(real) + fabs(imaginary);
  const Real scale = size > large ? 1 / step : size < 1 / large ? step : 1;
  const Real inverse = size > large ? step : size < 1 / large ? 1 / step : 1;
  real *= scale;
  imaginary *= scale;
  return sqrt(real * real + imaginary * imaginary) * inverse;
}

}  // namespace spectrad
