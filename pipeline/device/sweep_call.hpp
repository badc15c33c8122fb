// The arguments of one sweep over a batch of frames, in a form that a kernel can take by value.
#pragma once

#include <cmath>
#include <type_traits>

#include "pipeline/device/unpacker.hpp"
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

  // If not 0, each real is stored as an integer of so many bytes. See rounding.hpp.
  Count integer_bytes = 0;
  std::byte* weights = nullptr;      // Of those integers, if they have any,
  bool has_weights_already = false;  // which may only have to be made 0 where a value is missing.
};

struct SweepCall {
  Sweep sweep;
  Precision precision = Precision::single;
  Count frames = 0;
  Count channels = 0;
  Source source;
  Target target;
  double* totals = nullptr;     // Scratch for taking off the mean: two for each frame and channel.
  bool knows_mean = false;      // The sweep has only a part of a frame, whose mean is this:
  double mean[2] = {};          // NOLINT(modernize-avoid-c-arrays)
  const Pair* pairs = nullptr;  // If the sweep crosses: one for each output of `pair_map`.
  ChannelMap pair_map;
  Count first_channel = 0;        // Which of all the signal's channels its first one is.
  SampleIndex first_sample = 0;   // The stream's index of the first sample of frame 0.
  Count frame_samples = 0;        // The samples from one frame to the next.
  RangeFaults* faults = nullptr;  // Where operations count what they cannot represent.
  // For each operation, in the product's precision: the number for the first element and channel.
  const std::byte* tables[Sweep::most_operations] = {};  // NOLINT(modernize-avoid-c-arrays)
  // Only for a fused kernel that begins with a down-converter: that routine's tables.
  const std::byte* downconverter_tables[2] = {};  // NOLINT(modernize-avoid-c-arrays)

  // The two channels of the source that one of the sweep's own is made from.
  SPECTRAD_HOST_DEVICE Pair pair_for(std::uint32_t channel) const {
    const auto outputs = static_cast<std::uint32_t>(pair_map.outputs);
    const auto first = static_cast<std::int32_t>(channel / outputs * pair_map.inputs);
    const Pair pair = pairs[channel % outputs];
    return {first + pair.first, first + pair.second, pair.kind};
  }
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

// Stands for the stored numbers that an `Unpacker` reads: packed ones, and any that have levels.
struct Code {};

SPECTRAD_HOST_DEVICE inline Unpacker unpacker_for(const SampleFormat& format) {
  return {bits_of(format.scalar), format.complex ? 2 : 1, format.big_endian,
          !is_unsigned(format.scalar)};
}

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

// Calls `action` with a value of the type that holds a `scalar`, or with a `Code`.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Action>
SPECTRAD_HOST_DEVICE inline void with_stored_type(Scalar scalar, bool has_levels, Action action) {
  // Any packed type leads to the last case, so that a kernel gets only one copy of that.
  switch (has_levels ? Scalar::u1 : scalar) {
    case Scalar::i8: return action(std::int8_t{});
    case Scalar::u8: return action(std::uint8_t{});
    case Scalar::i16: return action(std::int16_t{});
    case Scalar::u16: return action(std::uint16_t{});
    case Scalar::i24: return action(Int24{});
    case Scalar::i32: return action(std::int32_t{});
    case Scalar::u32: return action(std::uint32_t{});
    case Scalar::f32: return action(float{});
    case Scalar::f64: return action(double{});
    default: return action(Code{});
  }
}

#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Action>
SPECTRAD_HOST_DEVICE inline void with_stored_type(const Source& source, Action action) {
  with_stored_type(source.format.scalar, source.levels != nullptr, action);
}

}  // namespace spectrad
