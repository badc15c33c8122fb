// How a sweep makes one of its channels from two channels of its source.
#pragma once

#include "pipeline/base/basics.hpp"

namespace spectrad {

struct Pair {
  // The Stokes parameters take the two channels as the polarisations X and Y.
  enum class Kind : std::int32_t { product, stokes_i, stokes_q, stokes_u, stokes_v };

  std::int32_t first = 0;
  std::int32_t second = 0;
  Kind kind = Kind::product;

  bool operator==(const Pair&) const = default;

  // Turns the first channel's value into the output's. The product conjugates it, as SciPy's does.
  template <class Real>
  SPECTRAD_HOST_DEVICE void combine(Real& real, Real& imaginary, Real other_real,
                                    Real other_imaginary) const {
    const Real in_phase = real * other_real + imaginary * other_imaginary;
    const Real quadrature = real * other_imaginary - imaginary * other_real;
    const Real power = real * real + imaginary * imaginary;
    const Real other_power = other_real * other_real + other_imaginary * other_imaginary;
    imaginary = kind == Kind::product && first != second ? quadrature : 0;
    switch (kind) {
      case Kind::product: real = in_phase; break;
      case Kind::stokes_i: real = power + other_power; break;
      case Kind::stokes_q: real = power - other_power; break;
      case Kind::stokes_u: real = 2 * in_phase; break;
      case Kind::stokes_v: real = 2 * quadrature; break;
    }
  }
};

}  // namespace spectrad
