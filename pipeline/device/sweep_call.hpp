// The arguments of one sweep over a batch of frames, in a form that a kernel can take by value.
#pragma once

#include <cmath>
#include <type_traits>

#include "pipeline/graph/program.hpp"
#include "pipeline/graph/range_faults.hpp"
#include "pipeline/graph/reduction.hpp"
#include "pipeline/graph/sample_format.hpp"

namespace spectrad {

// Where a sweep reads: packed samples, the previous pass's output, or sums. All are addressed
// alike, in samples of `format` and never in bytes, since a sample may begin inside a byte.
struct Source {
  const std::byte* data = nullptr;
  SampleFormat format;
  bool scrub = false;              // A NaN or an infinity is read as 0.
  const double* levels = nullptr;  // If there are any, a stored code is read as its level.
  double offset = 0;
  double gain = 1;
  const double* channel_gains = nullptr;  // In place of `gain`.

  Count base = 0;  // Where channel 0 begins, in samples from `data`.
  Count first = 0;
  Count frame_stride = 0;
  Count element_stride = 1;
  Count channel_stride = 0;
  Count run = 0;         // If not 0, a channel continues after every `run` samples
  Count run_stride = 0;  // this far from where the run began.

  SPECTRAD_HOST_DEVICE Count position(Count frame, Count element) const {
    return first + frame * frame_stride + element * element_stride;
  }

  // In samples of `format` from `data`.
  SPECTRAD_HOST_DEVICE Count index(Count position, Count channel) const {
    if (run != 0) position += position / run * (run_stride - run);
    return base + position + channel * channel_stride;
  }

  // Only for a sample that begins on a byte.
  const std::byte* address(Count index) const { return data + format.bytes_of(index); }

  SPECTRAD_HOST_DEVICE double gain_of(Count channel) const {
    return channel_gains != nullptr ? channel_gains[channel] : gain;
  }
};

// Where a sweep writes: [frames, channels, elements] in the product's precision or, with a
// reduction, [sums, channels, elements] in double.
struct Target {
  std::byte* data = nullptr;
  Count channels = 1;
  Reduction reduction = Reduction::none;
  Count sum_frames = 1;  // So many consecutive frames fold into one sum.
};

struct SweepCall {
  Sweep sweep;
  Precision precision = Precision::single;
  Count frames = 0;
  Count channels = 0;
  Source source;
  Target target;
  double* totals = nullptr;       // Scratch for `detrend`: two for each frame and channel.
  const Pair* pairs = nullptr;    // For each channel, if the sweep crosses.
  SampleIndex first_sample = 0;   // The stream's index of the first sample of frame 0.
  Count frame_samples = 0;        // The samples from one frame to the next.
  RangeFaults* faults = nullptr;  // Where `decibels` counts negative values.
  // For each operation, in the product's precision: the number for the first element and channel.
  const std::byte* tables[Sweep::most_operations] = {};  // NOLINT(modernize-avoid-c-arrays)
};

// Zero and negative values read the floor. An infinity or a NaN stays what it is.
template <class Real>
SPECTRAD_HOST_DEVICE Real decibels_of(Real value, Real factor, Real offset) {
  constexpr auto floor = static_cast<Real>(decibel_floor);
  const Real level = value <= 0 ? floor : factor * std::log10(value) + offset;
  return level < floor ? floor : level;
}

struct Int24 {
  std::uint8_t low, middle, high;
};

// The type in which a stored number is centred and scaled: wide enough to hold it exactly.
template <class Stored, class Real>
using Exact =
    std::conditional_t<(sizeof(Stored) < 4 || std::is_same_v<Stored, float>), Real, double>;

// The value of a stored number that is in the machine's byte order.
template <class Real, class Stored>
SPECTRAD_HOST_DEVICE Real value_of(Stored stored) {
  if constexpr (std::is_same_v<Stored, Int24>) {
    return static_cast<Real>(static_cast<std::int8_t>(stored.high) * 65536 + stored.middle * 256 +
                             stored.low);
  } else {
    return static_cast<Real>(stored);
  }
}

// A number to subtract, in two parts, so that 30000 +- 3 keeps its digits in single precision.
template <class Real>
struct Centre {
  SPECTRAD_HOST_DEVICE explicit Centre(double value)
      : coarse(static_cast<Real>(value)), fine(static_cast<Real>(value - coarse)) {}

  SPECTRAD_HOST_DEVICE Real taken_from(Real value) const { return value - coarse - fine; }

  Real coarse;
  Real fine;
};

// Calls `action` with a value of the type that holds a `scalar`.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Action>
SPECTRAD_HOST_DEVICE inline void with_stored_type(Scalar scalar, Action action) {
  switch (scalar) {
    case Scalar::i8: return action(std::int8_t{});
    case Scalar::u8: return action(std::uint8_t{});
    case Scalar::i16: return action(std::int16_t{});
    case Scalar::u16: return action(std::uint16_t{});
    case Scalar::i24: return action(Int24{});
    case Scalar::i32: return action(std::int32_t{});
    case Scalar::u32: return action(std::uint32_t{});
    case Scalar::f32: return action(float{});
    case Scalar::f64: return action(double{});
  }
}

}  // namespace spectrad
