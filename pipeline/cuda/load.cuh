// Reads stored samples of any format in a kernel, and weighs them for a filter.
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

// These two are for an array of values that may be real or complex.
template <class Real>
__device__ Value<Real> load_value(const Real* numbers, Count index, bool complex) {
  return complex ? reinterpret_cast<const Value<Real>*>(numbers)[index]
                 : Value<Real>{numbers[index], 0};
}

template <class Real>
__device__ void store_value(std::byte* output, Count index, Value<Real> value, bool complex) {
  if (complex) {
    reinterpret_cast<Value<Real>*>(output)[index] = value;
  } else {
    reinterpret_cast<Real*>(output)[index] = value.real;
  }
}

// One sample as it is stored, aligned so that one instruction loads it.
template <class Stored, int parts>
struct alignas(parts * alignof(Stored) == parts * sizeof(Stored) ? parts * sizeof(Stored)
                                                                 : 1) Packed {
  Stored part[parts];
};

// Where an element of a sweep lies along its axes, and in its source.
struct Place {
  unsigned along[limits::frame_axes];
  Count source_element;
};

__device__ __forceinline__ Place locate(const Sweep& sweep, unsigned element) {
  Place place{};
#pragma unroll
  for (int axis = limits::frame_axes - 1; axis >= 0; --axis) {
    if (axis >= sweep.rank) continue;
    const ViewAxis& view = sweep.axes[axis];
    const auto size = static_cast<unsigned>(view.size);
    place.along[axis] = axis == 0 ? element : element % size;
    if (axis > 0) element /= size;
    place.source_element += view.source_index(place.along[axis]) * view.stride;
  }
  return place;
}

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

template <class Real, int count>
__device__ __forceinline__ void read_codes(const Source& source, const Count (&indices)[count],
                                           Value<Real> (&values)[count]) {
  const Unpacker unpacker = unpacker_for(source.format);
  const auto* bytes = reinterpret_cast<const unsigned char*>(source.data);
  unsigned samples[count];
#pragma unroll
  for (int lane = 0; lane < count; ++lane)
    samples[lane] = unpacker.sample_at(bytes, indices[lane] * unpacker.sample_bits());
  const auto value_in = [&](unsigned sample, int part) {
    const unsigned code = unpacker.code_of(sample, part);
    return source.levels != nullptr ? static_cast<Real>(source.levels[code])
                                    : static_cast<Real>(unpacker.integer_of(code));
  };
#pragma unroll
  for (int lane = 0; lane < count; ++lane) {
    values[lane] = {value_in(samples[lane], 0),
                    source.format.complex ? value_in(samples[lane], 1) : Real{0}};
  }
}

template <class Stored, class Real, int count>
__device__ __forceinline__ void read_stored(const Source& source, const Count (&indices)[count],
                                            Value<Real> (&values)[count]) {
  if constexpr (std::is_same_v<Stored, Code>) {
    read_codes(source, indices, values);
  } else if (source.format.complex) {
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

template <class Real, int count>
__device__ __forceinline__ void read_calibrated(const Source& source, Count channel,
                                                const Count (&indices)[count],
                                                Value<Real> (&values)[count]) {
  with_stored_type(source, [&](auto type) {
    using Wide = Exact<decltype(type), Real>;
    Value<Wide> stored[count];
    read_stored<decltype(type)>(source, indices, stored);
    const auto offset = static_cast<Wide>(source.offset);
    const Wide imaginary_offset = source.format.complex ? offset : 0;
    const auto gain = static_cast<Wide>(source.gain_of(channel));
#pragma unroll
    for (int step = 0; step < count; ++step) {
      values[step] = {static_cast<Real>((stored[step].real - offset) * gain),
                      static_cast<Real>((stored[step].imaginary - imaginary_offset) * gain)};
    }
  });
}

// Adds the values of the rows from `row` on to a strip of sums, of which each begins a row later.
template <bool complex, class Real, int count, int strip, class Stride>
__device__ __forceinline__ void add_taps(const Value<Real> (&values)[count], int row, int taps,
                                         const Real* weights, Stride stride,
                                         Value<Real> (&sums)[strip]) {
#pragma unroll
  for (int ahead = 1 - strip; ahead < count; ++ahead) {
    const int tap = row + ahead;
    const Real weight = tap >= 0 && tap < taps ? weights[tap * stride] : 0;
#pragma unroll
    for (int sum = 0; sum < strip; ++sum) {
      if (sum + ahead < 0 || sum + ahead >= count) continue;
      sums[sum].real += weight * values[sum + ahead].real;
      if (complex) sums[sum].imaginary += weight * values[sum + ahead].imaginary;
    }
  }
}

// One sample, neither centred nor scaled.
__device__ inline Value<double> read_one(const Source& source, Count frame, Count channel,
                                         Count element) {
  const Count indices[1] = {source.index(source.position(frame, element), channel)};
  Value<double> values[1];
  with_stored_type(source,
                   [&](auto type) { read_stored<decltype(type)>(source, indices, values); });
  return values[0];
}

}  // namespace spectrad
