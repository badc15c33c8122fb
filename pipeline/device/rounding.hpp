// How a sweep rounds values to whole numbers, and stores them as integers, on any device.
#pragma once

#include "pipeline/device/sweep_call.hpp"

namespace spectrad {

// Any thread may call it.
SPECTRAD_HOST_DEVICE inline void count_fault(Count& count, Count more = 1) {
#ifdef __CUDA_ARCH__
  atomicAdd(reinterpret_cast<unsigned long long*>(&count), static_cast<unsigned long long>(more));
#else
  count += more;
#endif
}

// For a sum that a GPU's threads share.
SPECTRAD_HOST_DEVICE inline void add_to(double& sum, double more) {
#ifdef __CUDA_ARCH__
  atomicAdd(&sum, more);
#else
  sum += more;
#endif
}

// The last step of SplitMix64.
SPECTRAD_HOST_DEVICE inline std::uint64_t scrambled(std::uint64_t bits) {
  bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ bits >> 27U) * 0x94d049bb133111ebU;
  return bits ^ bits >> 31U;
}

// Noise that is even between -1/2 and 1/2, for both parts of a value. It follows from the value's
// place in the stream alone, so work that is done again gives the same numbers.
struct Dither {
  SPECTRAD_HOST_DEVICE Dither(SampleIndex frame_sample, Count channel, Count element)
      : bits(scrambled(
            scrambled(static_cast<std::uint64_t>(frame_sample) + 0x9e3779b97f4a7c15U) ^
            (static_cast<std::uint64_t>(channel) << 32U | static_cast<std::uint64_t>(element)))) {}

  SPECTRAD_HOST_DEVICE float of_part(int part) const {
    const auto number = static_cast<std::uint32_t>(part == 0 ? bits : bits >> 32U) >> 9U;
    return (static_cast<float>(number) + 0.5F) * 0x1p-23F - 0.5F;
  }

  std::uint64_t bits;
};

// A NaN stays one.
template <class Real>
SPECTRAD_HOST_DEVICE Real rounded_within(Real value, Real limit, int& clipped) {
  const Real whole = std::rint(value);
  clipped += whole > limit || whole < -limit ? 1 : 0;
  return whole > limit ? limit : whole < -limit ? -limit : whole;
}

// `index` counts the target's reals. A missing value is stored as 0, with a weight of 0.
template <class Real>
SPECTRAD_HOST_DEVICE void store_integer(const SweepCall& call, Count index, Real value) {
  const Target& target = call.target;
  bool is_there = !std::isnan(value);
  if (target.weights != nullptr) {
    Real& weight = reinterpret_cast<Real*>(target.weights)[index];
    weight = !is_there ? 0 : target.has_weights_already ? weight : 1;
    is_there = weight > 0;
  } else if (!is_there) {
    count_fault(call.faults->overflows);
  }
  const int whole = is_there ? static_cast<int>(value) : 0;
  if (target.integer_bytes == 1) {
    reinterpret_cast<std::int8_t*>(target.data)[index] = static_cast<std::int8_t>(whole);
  } else {
    reinterpret_cast<std::int16_t*>(target.data)[index] = static_cast<std::int16_t>(whole);
  }
}

}  // namespace spectrad
