// Reads stored samples of any format in a kernel.
#pragma once

#include <cstring>

#include "pipeline/device/sweep_call.hpp"

namespace spectrad {

// A real value has an imaginary part of 0.
template <class Real>
struct alignas(2 * sizeof(Real)) Value {
  Real real;
  Real imaginary;
};

// One sample as it is stored, aligned so that one instruction loads it.
template <class Stored, int parts>
struct alignas(parts * alignof(Stored) == parts * sizeof(Stored) ? parts * sizeof(Stored)
                                                                 : 1) Packed {
  Stored part[parts];
};

template <class Stored>
__device__ __forceinline__ Stored reversed(Stored stored) {
  unsigned char bytes[sizeof(Stored)];
  unsigned char turned[sizeof(Stored)];
  memcpy(bytes, &stored, sizeof(Stored));
#pragma unroll
  for (unsigned index = 0; index < sizeof(Stored); ++index) {
    turned[index] = bytes[sizeof(Stored) - 1 - index];
  }
  memcpy(&stored, turned, sizeof(Stored));
  return stored;
}

template <class Real>
__device__ __forceinline__ bool is_finite(Value<Real> value) {
  return isfinite(value.real) && isfinite(value.imaginary);
}

// All loads are issued before any is used, so that they wait for memory together.
template <class Stored, int parts, class Real, int count>
__device__ __forceinline__ void read_parts(const Source& source, const Count (&indices)[count],
                                           Value<Real> (&values)[count]) {
  Packed<Stored, parts> packed[count];
#pragma unroll
  for (int lane = 0; lane < count; ++lane) {
    packed[lane] = reinterpret_cast<const Packed<Stored, parts>*>(source.data)[indices[lane]];
  }
  if (sizeof(Stored) > 1 && source.format.big_endian) {
#pragma unroll
    for (int lane = 0; lane < count; ++lane) {
#pragma unroll
      for (Stored& part : packed[lane].part) part = reversed(part);
    }
  }
#pragma unroll
  for (int lane = 0; lane < count; ++lane) {
    values[lane] = {value_of<Real>(packed[lane].part[0]),
                    parts == 2 ? value_of<Real>(packed[lane].part[parts - 1]) : Real{0}};
  }
}

template <class Stored, class Real, int count>
__device__ __forceinline__ void read_stored(const Source& source, const Count (&indices)[count],
                                            Value<Real> (&values)[count]) {
  if (source.format.complex) {
    read_parts<Stored, 2>(source, indices, values);
  } else {
    read_parts<Stored, 1>(source, indices, values);
  }
  if (std::is_floating_point_v<Stored> && source.scrub) {
#pragma unroll
    for (Value<Real>& value : values) {
      if (!is_finite(value)) value = {0, 0};
    }
  }
}

// One sample, neither centred nor scaled.
__device__ inline Value<double> read_one(const Source& source, Count frame, Count channel,
                                         Count element) {
  const Count indices[1] = {source.index(source.position(frame, element), channel)};
  Value<double> values[1];
  with_stored_type(source.format.scalar,
                   [&](auto type) { read_stored<decltype(type)>(source, indices, values); });
  return values[0];
}

}  // namespace spectrad
