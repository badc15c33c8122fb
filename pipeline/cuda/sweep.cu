// One kernel serves every sweep: unpacking with the window before a transform, and power with the
// sum after it. A thread keeps one element of one channel and walks along a strip of frames, so
// the view, the weights and the choice of format are worked out once for many values.
#include "pipeline/cuda/sweep.hpp"

#include <algorithm>
#include <array>

#include "pipeline/cuda/check.hpp"
#include "pipeline/cuda/fold.cuh"
#include "pipeline/cuda/load.cuh"
#include "pipeline/device/arithmetic.hpp"
#include "pipeline/device/rounding.hpp"

namespace spectrad {
namespace {

constexpr int block_threads = 256;
constexpr int lanes = 4;  // Frames that a thread has in flight.
constexpr int stored_strip = 8;

// A batch has fewer than 2^32 values, so its threads can divide in 32 bits.
struct Strips {
  unsigned elements;
  unsigned channels;
  unsigned frames;
  unsigned length;
  unsigned group_frames;  // No strip crosses a multiple of this.
  unsigned per_group;
  unsigned threads;
};

template <class Stored, class Real>
__device__ __forceinline__ void load(const SweepCall& call, const unsigned (&frames)[lanes],
                                     unsigned channel, const Count (&indices)[lanes],
                                     Value<Real> (&values)[lanes]) {
  using Wide = Exact<Stored, Real>;
  const Source& source = call.source;
  Value<Wide> stored[lanes];
  read_stored<Stored>(source, indices, stored);

  const auto gain = static_cast<Wide>(source.gain_of(channel));
  Centre<Wide> real(source.offset);
  Centre<Wide> imaginary(source.format.complex ? source.offset : 0);
#pragma unroll
  for (int lane = 0; lane < lanes; ++lane) {
    if (call.sweep.detrend) {
      const double* means = call.totals + 2 * (frames[lane] * call.channels + channel);
      real = Centre<Wide>(call.knows_mean ? call.mean[0] : means[0]);
      imaginary = Centre<Wide>(call.knows_mean ? call.mean[1] : means[1]);
    }
    values[lane] = {static_cast<Real>(real.taken_from(stored[lane].real) * gain),
                    static_cast<Real>(imaginary.taken_from(stored[lane].imaginary) * gain)};
  }
}

template <class Real>
__device__ __forceinline__ void load_channel(const SweepCall& call, const unsigned (&frames)[lanes],
                                             unsigned channel, const Place& place,
                                             Value<Real> (&values)[lanes]) {
  Count indices[lanes];
#pragma unroll
  for (int lane = 0; lane < lanes; ++lane) {
    indices[lane] =
        call.source.index(call.source.position(frames[lane], place.source_element), channel);
  }
  with_stored_type(call.source, [&](auto type) {
    load<decltype(type)>(call, frames, channel, indices, values);
  });
}

template <class Real>
__device__ __forceinline__ void load_pair(const SweepCall& call, const unsigned (&frames)[lanes],
                                          Pair pair, const Place& place,
                                          Value<Real> (&values)[lanes]) {
  Value<Real> others[lanes];
#pragma unroll 1
  for (int side = 0; side < 2; ++side) {
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane)
      values[lane] = side == 0 ? Value<Real>{} : others[lane];
    load_channel(call, frames, side == 0 ? pair.first : pair.second, place, others);
  }
#pragma unroll
  for (int lane = 0; lane < lanes; ++lane) {
    pair.combine(values[lane].real, values[lane].imaginary, others[lane].real,
                 others[lane].imaginary);
  }
}

template <class Real>
__device__ __forceinline__ Value<Real> look_up(const TableView& view, const std::byte* table,
                                               const Place& place, unsigned channel) {
  Count index = channel * view.channel_stride;
#pragma unroll
  for (int axis = 0; axis < limits::frame_axes; ++axis)
    index += place.along[axis] * view.strides[axis];
  return view.complex ? reinterpret_cast<const Value<Real>*>(table)[index]
                      : Value<Real>{reinterpret_cast<const Real*>(table)[index], 0};
}

// The lanes past the end of a strip repeat its last frame, and are not counted.
template <class Real>
__device__ __forceinline__ void count_negatives(const unsigned (&frames)[lanes],
                                                const Value<Real> (&values)[lanes], Count* count) {
#pragma unroll
  for (int lane = 0; lane < lanes; ++lane) {
    if (values[lane].real < 0 && (lane == 0 || frames[lane] != frames[lane - 1]))
      count_fault(*count);
  }
}

// It is not inlined, so that the sweeps which do not call it need no more registers.
template <class Real>
__device__ __noinline__ Value<Real> mixed_down(Value<Real> value, const BinMixer& mixer, Count bin,
                                               SampleIndex sample) {
  Real sine;
  Real cosine;
  sincospi(static_cast<Real>(mixer.phase_at(bin, sample)), &sine, &cosine);
  return {value.real * cosine - value.imaginary * sine,
          value.real * sine + value.imaginary * cosine};
}

template <class Real>
__device__ __forceinline__ void round_lanes(const SweepCall& call, const Operation& operation,
                                            const unsigned (&frames)[lanes], const Place& place,
                                            unsigned channel, Value<Real> (&values)[lanes]) {
  const auto gain = static_cast<Real>(operation.factor);
  const auto limit = static_cast<Real>(operation.offset);
  Count number = operation.table.first;
#pragma unroll
  for (int axis = 0; axis < limits::frame_axes; ++axis)
    number += place.along[axis] * operation.table.strides[axis];
  int clipped = 0;
#pragma unroll
  for (int lane = 0; lane < lanes; ++lane) {
    Value<Real> value{values[lane].real * gain, values[lane].imaginary * gain};
    if (operation.kind == Operation::Kind::dither_and_round) {
      const Dither dither(call.first_sample + frames[lane] * call.frame_samples,
                          call.first_channel + channel, number);
      value = {value.real + dither.of_part(0), value.imaginary + dither.of_part(1)};
    }
    int own = 0;
    values[lane] = {rounded_within(value.real, limit, own),
                    rounded_within(value.imaginary, limit, own)};
    if (lane == 0 || frames[lane] != frames[lane - 1]) clipped += own;
  }
  if (clipped > 0) count_fault(call.faults->clipped, clipped);
}

template <class Real>
__device__ __forceinline__ void apply(const SweepCall& call, int index,
                                      const unsigned (&frames)[lanes], const Place& place,
                                      unsigned channel, Value<Real> (&values)[lanes]) {
  const Operation& operation = call.sweep.operations[index];
  const std::byte* table = call.tables[index];
  const auto each = [&](auto function) {
#pragma unroll
    for (Value<Real>& value : values) value = function(value.real, value.imaginary);
  };
  using Result = Value<Real>;
  auto factor = static_cast<Real>(operation.factor);
  switch (operation.kind) {
    case Operation::Kind::real_part: return each([](Real x, Real /*y*/) { return Result{x, 0}; });
    case Operation::Kind::round:
    case Operation::Kind::dither_and_round:
      return round_lanes(call, operation, frames, place, channel, values);
    case Operation::Kind::mix_down:
#pragma unroll
      for (int lane = 0; lane < lanes; ++lane) {
        values[lane] =
            mixed_down(values[lane], operation.mixer, operation.table.first + place.along[0],
                       call.first_sample + frames[lane] * call.frame_samples);
      }
      return;
    case Operation::Kind::subtract: {
      const Result by = look_up<Real>(operation.table, table, place, channel);
      return each([&](Real x, Real y) { return Result{x - by.real, y - by.imaginary}; });
    }
    case Operation::Kind::multiply: {
      const Result by = look_up<Real>(operation.table, table, place, channel);
      if (operation.table.complex) {
        return each([&](Real x, Real y) {
          return Result{x * by.real - y * by.imaginary, x * by.imaginary + y * by.real};
        });
      }
      factor = by.real;
    }
      [[fallthrough]];
    case Operation::Kind::scale:
      return each([&](Real x, Real y) { return Result{x * factor, y * factor}; });
    case Operation::Kind::power:
      return each([](Real x, Real y) { return Result{power_of(x, y), 0}; });
    case Operation::Kind::magnitude:
      return each([](Real x, Real y) { return Result{magnitude_of(x, y), 0}; });
    case Operation::Kind::decibels:
      count_negatives(frames, values, &call.faults->negatives);
      return each([&](Real x, Real /*y*/) {
        return Result{decibels_of(x, factor, static_cast<Real>(operation.offset)), 0};
      });
  }
}

// Squares of powers would leave the range of single precision, so `moments` are kept in double.
template <class Real, bool moments, bool crosses>
__global__ void __launch_bounds__(block_threads)
    sweep_kernel(const __grid_constant__ SweepCall call, const Strips strips) {
  const unsigned thread = blockIdx.x * block_threads + threadIdx.x;
  if (thread >= strips.threads) return;
  const unsigned element = thread % strips.elements;
  const unsigned channel = thread / strips.elements % strips.channels;
  const unsigned strip = thread / strips.elements / strips.channels;
  const unsigned group = strip / strips.per_group;
  const unsigned first = group * strips.group_frames + strip % strips.per_group * strips.length;
  const unsigned end = min(first + strips.length, (group + 1) * strips.group_frames);

  const Sweep& sweep = call.sweep;
  const Target& target = call.target;
  const Place place = locate(sweep, element);
  const auto target_index = [&](unsigned row) {
    return (row * target.channels + channel) * strips.elements + element;
  };
  const auto nothing = static_cast<Real>(empty_sum(target.reduction));
  Value<std::conditional_t<moments, double, Real>> sum{nothing, nothing};

  for (unsigned frame = first; frame < end; frame += lanes) {
    unsigned frames[lanes];
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) frames[lane] = min(frame + lane, end - 1);
    Value<Real> values[lanes];
    if constexpr (crosses) {
      load_pair(call, frames, call.pair_for(channel), place, values);
    } else {
      load_channel(call, frames, channel, place, values);
    }
    for (int index = 0; index < sweep.operation_count; ++index) {
      apply(call, index, frames, place, channel, values);
    }
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) {
      if (frame + lane >= end) break;
      if constexpr (moments) {
        const double power = values[lane].real;
        sum = {sum.real + power, sum.imaginary + power * power};
      } else if (target.reduction != Reduction::none) {
        sum = {fold(target.reduction, sum.real, values[lane].real),
               sum.imaginary + values[lane].imaginary};
      } else if (target.integer_bytes > 0) {
        const Count index = target_index(frame + lane);
        store_integer(call, sweep.complex_output ? 2 * index : index, values[lane].real);
        if (sweep.complex_output) store_integer(call, 2 * index + 1, values[lane].imaginary);
      } else if (sweep.complex_output) {
        reinterpret_cast<Value<Real>*>(target.data)[target_index(frame + lane)] = values[lane];
      } else {
        reinterpret_cast<Real*>(target.data)[target_index(frame + lane)] = values[lane].real;
      }
    }
  }

  if (target.reduction == Reduction::none) return;
  const bool pairs = moments || sweep.complex_output;
  double* sums = reinterpret_cast<double*>(target.data) + target_index(group) * (pairs ? 2 : 1);
  fold_atomically(target.reduction, sums, sum.real);
  if (pairs) fold_atomically(target.reduction, sums + 1, sum.imaginary);
}

__global__ void clear_kernel(double* sums, Count count, Folding folding) {
  const Count index = Count{blockIdx.x} * block_threads + threadIdx.x;
  if (index < count) sums[index] = empty_sum(folding.at(index));
}

unsigned blocks_for(Count threads) {
  return static_cast<unsigned>(divide_up(threads, block_threads));
}

template <class Real>
auto* kernel_for(const SweepCall& call) {
  constexpr std::array kernels{
      std::array{sweep_kernel<Real, false, false>, sweep_kernel<Real, false, true>},
      std::array{sweep_kernel<Real, true, false>, sweep_kernel<Real, true, true>}};
  return kernels[call.target.reduction == Reduction::moments][call.sweep.crosses];
}

}  // namespace

void launch_sweep(const SweepCall& call, cudaStream_t stream) {
  if (call.sweep.detrend && !call.knows_mean) launch_means(call, stream);

  const bool sums = call.target.reduction != Reduction::none;
  Strips strips{};
  strips.elements = call.sweep.elements();
  strips.channels = call.channels;
  strips.frames = call.frames;
  strips.length = sums ? most_single_terms : stored_strip;
  strips.group_frames = sums ? call.target.sum_frames : call.frames;
  strips.per_group = divide_up(strips.group_frames, strips.length);
  strips.threads =
      strips.frames / strips.group_frames * strips.per_group * strips.channels * strips.elements;

  const auto kernel =
      call.precision == Precision::single ? kernel_for<float>(call) : kernel_for<double>(call);
  kernel<<<blocks_for(strips.threads), block_threads, 0, stream>>>(call, strips);
  check(cudaGetLastError(), "start a sweep");
}

void launch_clear(double* sums, Count count, Folding folding, cudaStream_t stream) {
  clear_kernel<<<blocks_for(count), block_threads, 0, stream>>>(sums, count, folding);
  check(cudaGetLastError(), "start clearing sums");
}

}  // namespace spectrad
