// A sweep goes through a frame in tiles that stay in the first-level cache, so that each step can
// be a plain loop of its own, which the compiler vectorises.
#include "pipeline/cpu/sweep.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstring>
#include <numbers>
#include <utility>

#include "pipeline/plan/vectors.hpp"

namespace spectrad {
namespace {

constexpr Count tile_elements = 512;

// Complex values are interleaved.
template <class Real>
struct Tile {
  alignas(64) std::array<Real, 2 * tile_elements> values;
  Count count;
  bool complex;

  Count reals() const { return complex ? 2 * count : count; }
};

// A stretch along the last axis of a sweep's output whose source is evenly spaced.
struct Stretch {
  std::array<Count, limits::frame_axes> place{};
  Count element = 0;
  Count count = 0;
  const std::byte* source = nullptr;
  Count source_step = 1;  // In samples.
};

template <class Visit>
void for_each_stretch(const Sweep& sweep, const Source& source, Count frame, Count channel,
                      Count sample_bytes, Visit visit) {
  const int last = sweep.rank - 1;
  const ViewAxis& line = sweep.axes[last];
  const Count elements = sweep.elements();
  Stretch stretch{.source_step = line.stride * source.element_stride};
  while (stretch.element < elements) {
    Count source_element = 0;
    for (int axis = 0; axis <= last; ++axis) {
      source_element +=
          sweep.axes[axis].source_index(stretch.place[axis]) * sweep.axes[axis].stride;
    }
    const Count position = source.position(frame, source_element);
    stretch.count = std::min({tile_elements, line.size - stretch.place[last],
                              line.period - line.source_index(stretch.place[last])});
    if (source.run != 0) {
      stretch.count = std::min(stretch.count,
                               divide_up(source.run - position % source.run, stretch.source_step));
    }
    stretch.source = source.data + source.index(position, channel) * sample_bytes;
    visit(stretch);

    stretch.element += stretch.count;
    stretch.place[last] += stretch.count;
    for (int axis = last; axis > 0 && stretch.place[axis] == sweep.axes[axis].size; --axis) {
      stretch.place[axis] = 0;
      ++stretch.place[axis - 1];
    }
  }
}

template <class Stored, bool big_endian, class Real>
Real read_number(const std::byte* address) {
  std::array<std::byte, sizeof(Stored)> bytes;
  std::memcpy(bytes.data(), address, sizeof(Stored));
  if constexpr (big_endian) std::ranges::reverse(bytes);
  Stored stored;
  std::memcpy(&stored, bytes.data(), sizeof(Stored));
  return value_of<Real>(stored);
}

template <class Stored, bool big_endian, class Real>
void read_numbers(const Stretch& stretch, Tile<Real>& tile) {
  const std::byte* __restrict source = stretch.source;
  Real* __restrict values = tile.values.data();
  const Count reals = tile.reals();
  if (stretch.source_step == 1) {
    for (Count index = 0; index < reals; ++index) {
      values[index] = read_number<Stored, big_endian, Real>(source + index * sizeof(Stored));
    }
    return;
  }
  const Count width = tile.complex ? 2 : 1;
  for (Count part = 0; part < width; ++part) {
    for (Count index = part; index < reals; index += width) {
      const Count number = (index - part) * stretch.source_step + part;
      values[index] = read_number<Stored, big_endian, Real>(source + number * sizeof(Stored));
    }
  }
}

// Zeroes the samples that are not finite, and says how many they were.
template <class Real>
Count scrub(Tile<Real>& tile) {
  int suspect = 0;
  for (Count index = 0, reals = tile.reals(); index < reals; ++index) {
    suspect |= std::abs(tile.values[index]) <= std::numeric_limits<Real>::max() ? 0 : 1;
  }
  if (suspect == 0) return 0;
  const Count width = tile.complex ? 2 : 1;
  Count scrubbed = 0;
  for (Count index = 0; index < tile.reals(); index += width) {
    if (std::isfinite(tile.values[index]) && std::isfinite(tile.values[index + width - 1]))
      continue;
    std::fill_n(&tile.values[index], width, 0);
    ++scrubbed;
  }
  return scrubbed;
}

template <class Stored, class Real>
Count read_tile(const Source& source, const Stretch& stretch, Tile<Real>& tile) {
  tile.count = stretch.count;
  tile.complex = source.format.complex;
  if (sizeof(Stored) > 1 && source.format.big_endian) {
    read_numbers<Stored, (sizeof(Stored) > 1)>(stretch, tile);
  } else {
    read_numbers<Stored, false>(stretch, tile);
  }
  return source.scrub ? scrub(tile) : 0;
}

using Offsets = std::array<double, 2>;  // Of the real and the imaginary parts.

template <class Wide, class Real>
void calibrate(const Tile<Wide>& stored, Offsets offsets, double gain, Tile<Real>& tile) {
  const Centre<Wide> even(offsets[0]);
  const Centre<Wide> odd(offsets[stored.complex ? 1 : 0]);
  const auto factor = static_cast<Wide>(gain);
  const Count reals = stored.reals();
  for (Count index = 0; index + 1 < reals; index += 2) {
    tile.values[index] = static_cast<Real>(even.taken_from(stored.values[index]) * factor);
    tile.values[index + 1] = static_cast<Real>(odd.taken_from(stored.values[index + 1]) * factor);
  }
  if (reals % 2 == 1) {
    tile.values[reals - 1] = static_cast<Real>(even.taken_from(stored.values[reals - 1]) * factor);
  }
  tile.count = stored.count;
  tile.complex = stored.complex;
}

template <class Stored, class Real>
SPECTRAD_VECTORISED void load(const Source& source, const Stretch& stretch, Offsets offsets,
                              double gain, Tile<Real>& tile) {
  using Wide = Exact<Stored, Real>;
  if constexpr (std::is_same_v<Wide, Real>) {
    read_tile<Stored>(source, stretch, tile);
    if (offsets != Offsets{} || gain != 1) calibrate(tile, offsets, gain, tile);
  } else {
    Tile<Wide> wide;
    read_tile<Stored>(source, stretch, wide);
    calibrate(wide, offsets, gain, tile);
  }
}

template <class Real>
void weigh(Tile<Real>& tile, const Real* __restrict weights) {
  const Count count = tile.count;
  if (!tile.complex) {
    for (Count index = 0; index < count; ++index) tile.values[index] *= weights[index];
    return;
  }
  for (Count index = 0; index < count; ++index) {
    tile.values[2 * index] *= weights[index];
    tile.values[2 * index + 1] *= weights[index];
  }
}

template <class Real, class Function>
void map_reals(Tile<Real>& tile, Function function) {
  for (Count index = 0, reals = tile.reals(); index < reals; ++index) {
    tile.values[index] = function(tile.values[index]);
  }
}

template <class Real>
void square(Tile<Real>& tile) {
  if (!tile.complex) return map_reals(tile, [](Real value) { return value * value; });
  for (Count index = 0, count = tile.count; index < count; ++index) {
    const Real real = tile.values[2 * index];
    const Real imaginary = tile.values[2 * index + 1];
    tile.values[index] = real * real + imaginary * imaginary;
  }
  tile.complex = false;
}

template <class Real>
void make_complex(Tile<Real>& tile) {
  if (std::exchange(tile.complex, true)) return;
  for (Count index = tile.count; index-- > 0;) {
    tile.values[2 * index] = tile.values[index];
    tile.values[2 * index + 1] = 0;
  }
}

template <class Real>
void make_real(Tile<Real>& tile) {
  if (!std::exchange(tile.complex, false)) return;
  for (Count index = 0; index < tile.count; ++index) tile.values[index] = tile.values[2 * index];
}

// `table` has the number for the tile's first element, and the next is `step` numbers on.
template <class Real>
void combine(const Operation& operation, const Real* __restrict table, Count step,
             Tile<Real>& tile) {
  const bool multiplies = operation.kind == Operation::Kind::multiply;
  const Count count = tile.count;
  if (operation.table.complex) {
    make_complex(tile);
    for (Count index = 0; index < count; ++index, table += 2 * step) {
      const Real x = tile.values[2 * index];
      const Real y = tile.values[2 * index + 1];
      tile.values[2 * index] = multiplies ? x * table[0] - y * table[1] : x - table[0];
      tile.values[2 * index + 1] = multiplies ? x * table[1] + y * table[0] : y - table[1];
    }
  } else if (!multiplies) {
    const Count width = tile.complex ? 2 : 1;
    for (Count index = 0; index < count; ++index) tile.values[index * width] -= table[index * step];
  } else if (step == 0) {
    map_reals(tile, [by = *table](Real value) { return value * by; });
  } else if (step == 1) {
    weigh(tile, table);
  } else {
    std::array<Real, tile_elements> weights;
    for (Count index = 0; index < count; ++index) weights[index] = table[index * step];
    weigh(tile, weights.data());
  }
}

// Each phasor comes from the one before. A tile is short enough for that to stay accurate.
template <class Real>
void mix_down(const BinMixer& mixer, Count first_bin, SampleIndex sample, Tile<Real>& tile) {
  const auto phasor_at = [&](Count bin) {
    return std::polar(1.0, std::numbers::pi * mixer.phase_at(bin, sample));
  };
  // The last bin stands for minus one cycle.
  const std::complex<double> step = std::conj(phasor_at(mixer.bins - 1));
  std::complex<double> phasor = phasor_at(first_bin);
  for (Count index = 0; index < tile.count; ++index, phasor *= step) {
    if (first_bin + index == mixer.first_negative()) phasor = phasor_at(first_bin + index);
    const double x = tile.values[2 * index];
    const double y = tile.values[2 * index + 1];
    tile.values[2 * index] = static_cast<Real>(x * phasor.real() - y * phasor.imag());
    tile.values[2 * index + 1] = static_cast<Real>(x * phasor.imag() + y * phasor.real());
  }
}

template <class Real>
void apply(int index, const SweepCall& call, Count frame, Count channel, const Stretch& stretch,
           Tile<Real>& tile) {
  const Operation& operation = call.sweep.operations[index];
  const auto factor = static_cast<Real>(operation.factor);
  switch (operation.kind) {
    case Operation::Kind::multiply:
    case Operation::Kind::subtract: {
      const TableView& view = operation.table;
      Count first = channel * view.channel_stride;
      for (int axis = 0; axis < call.sweep.rank; ++axis)
        first += stretch.place[axis] * view.strides[axis];
      const Real* table = reinterpret_cast<const Real*>(call.tables[index]);
      return combine(operation, table + first * (view.complex ? 2 : 1),
                     view.strides[call.sweep.rank - 1], tile);
    }
    case Operation::Kind::mix_down:
      return mix_down(operation.mixer, operation.table.first + stretch.place[0],
                      call.first_sample + frame * call.frame_samples, tile);
    case Operation::Kind::real_part: return make_real(tile);
    case Operation::Kind::scale:
      return map_reals(tile, [factor](Real value) { return value * factor; });
    case Operation::Kind::power: return square(tile);
    case Operation::Kind::magnitude:
      if (!tile.complex) return map_reals(tile, [](Real value) { return std::abs(value); });
      square(tile);
      return map_reals(tile, [](Real value) { return std::sqrt(value); });
    case Operation::Kind::decibels:
      return map_reals(tile, [factor, offset = static_cast<Real>(operation.offset)](Real value) {
        return std::max<Real>(decibel_floor, factor * std::log10(value) + offset);
      });
  }
}

template <class Real>
void store(const SweepCall& call, Count first_real, const Tile<Real>& tile) {
  const std::span<const Real> values(tile.values.data(), tile.reals());
  if (call.target.reduction == Reduction::kurtosis) {
    double* __restrict sums = reinterpret_cast<double*>(call.target.data) + 2 * first_real;
    for (const double power : values) {
      *sums++ += power;
      *sums++ += power * power;
    }
    return;
  }
  if (call.target.reduction != Reduction::none) {
    return merge(call.target.reduction, values,
                 reinterpret_cast<double*>(call.target.data) + first_real);
  }
  Real* __restrict target = reinterpret_cast<Real*>(call.target.data) + first_real;
  if (tile.complex == call.sweep.complex_output) {
    std::memcpy(target, values.data(), values.size_bytes());
    return;
  }
  for (Count index = 0, count = tile.count; index < count; ++index) {
    target[2 * index] = values[index];
    target[2 * index + 1] = 0;
  }
}

// Reads a frame as it is stored, in double.
template <class Visit>
void for_each_stored_tile(const Sweep& sweep, const Source& source, Count frame, Count channel,
                          Visit visit) {
  Tile<double> tile;
  for_each_stretch(sweep, source, frame, channel, source.format.bytes(),
                   [&](const Stretch& stretch) {
                     with_stored_type(source.format.scalar, [&]<class Stored>(Stored /*type*/) {
                       visit(tile, read_tile<Stored>(source, stretch, tile));
                     });
                   });
}

Offsets stored_mean(const SweepCall& call, Count frame, Count channel) {
  Offsets totals{};
  for_each_stored_tile(call.sweep, call.source, frame, channel,
                       [&](const Tile<double>& tile, Count /*scrubbed*/) {
                         Offsets sums{};
                         const Count parts = tile.complex ? 1 : 0;
                         for (Count index = 0; index < tile.reals(); ++index)
                           sums[index & parts] += tile.values[index];
                         totals = {totals[0] + sums[0], totals[1] + sums[1]};
                       });
  const auto elements = static_cast<double>(call.sweep.elements());
  return {totals[0] / elements, totals[1] / elements};
}

template <class Real>
using Loader = void (*)(const Source&, const Stretch&, Offsets, double, Tile<Real>&);

template <class Real>
SPECTRAD_VECTORISED void add_taps(const SweepCall& call, Loader<Real> load_tile, Count frame,
                                  Count channel) {
  const Sweep& sweep = call.sweep;
  Real* row = reinterpret_cast<Real*>(call.target.data) +
              (frame * call.target.channels + channel) * sweep.reals();
  std::fill_n(row, sweep.reals(), 0);
  Source source = call.source;
  const auto* weights = reinterpret_cast<const Real*>(call.tables[0]);
  Tile<Real> tile;
  for (int tap = 0; tap < sweep.taps; ++tap) {
    for_each_stretch(
        sweep, source, frame, channel, source.format.bytes(), [&](const Stretch& stretch) {
          load_tile(source, stretch, {source.offset, source.offset}, source.gain_of(channel), tile);
          weigh(tile, weights + stretch.element);
          Real* __restrict sums = row + stretch.element * (tile.complex ? 2 : 1);
          for (Count index = 0, reals = tile.reals(); index < reals; ++index)
            sums[index] += tile.values[index];
        });
    source.first += sweep.elements() * source.element_stride;
    weights += sweep.elements();
  }
}

// `stretch` is that of channel 0.
template <class Real>
void load_pair(const Source& source, Loader<Real> load_tile, Pair pair, const Stretch& stretch,
               Tile<Real>& tile) {
  Tile<Real> other;
  for (const auto& [channel, values] : {std::pair(pair.first, &tile), {pair.second, &other}}) {
    Stretch own = stretch;
    own.source += channel * source.channel_stride * source.format.bytes();
    load_tile(source, own, {source.offset, source.offset}, source.gain_of(channel), *values);
    make_complex(*values);
  }
  for (Count index = 0, reals = tile.reals(); index < reals; index += 2) {
    pair.combine(tile.values[index], tile.values[index + 1], other.values[index],
                 other.values[index + 1]);
  }
  if (pair.kind != Pair::Kind::product) make_real(tile);
}

template <class Real>
SPECTRAD_VECTORISED void sweep_frame(const SweepCall& call, Loader<Real> load_tile, Offsets offsets,
                                     Count frame, Count channel) {
  const Sweep& sweep = call.sweep;
  const Source& source = call.source;
  const Count row_start =
      (frame / call.target.sum_frames * call.target.channels + channel) * sweep.reals();
  const Count width = sweep.complex_output ? 2 : 1;
  Tile<Real> tile;
  for_each_stretch(sweep, source, frame, sweep.crosses ? 0 : channel, source.format.bytes(),
                   [&](const Stretch& stretch) {
                     sweep.crosses
                         ? load_pair(source, load_tile, call.pairs[channel], stretch, tile)
                         : load_tile(source, stretch, offsets, source.gain_of(channel), tile);
                     for (int index = 0; index < sweep.operation_count; ++index)
                       apply(index, call, frame, channel, stretch, tile);
                     store(call, row_start + stretch.element * width, tile);
                   });
}

template <class Real>
void sweep_as(const SweepCall& call) {
  const Sweep& sweep = call.sweep;
  const Source& source = call.source;
  Loader<Real> load_tile = nullptr;
  with_stored_type(source.format.scalar,
                   [&]<class Stored>(Stored /*type*/) { load_tile = load<Stored, Real>; });
  for (Count frame = 0; frame < call.frames; ++frame) {
    for (Count channel = 0; channel < call.channels; ++channel) {
      if (sweep.taps > 1) {
        add_taps<Real>(call, load_tile, frame, channel);
        continue;
      }
      const Offsets offsets =
          sweep.detrend ? stored_mean(call, frame, channel) : Offsets{source.offset, source.offset};
      sweep_frame<Real>(call, load_tile, offsets, frame, channel);
    }
  }
}

}  // namespace

void sweep_on_cpu(const SweepCall& call) {
  return call.precision == Precision::single ? sweep_as<float>(call) : sweep_as<double>(call);
}

void unpack_on_cpu(Source source, Count channel, Range samples, Precision precision,
                   std::byte* values) {
  source.data += channel * source.channel_stride * source.format.bytes();
  source.gain = source.gain_of(channel);
  source.channel_gains = nullptr;
  source.first = source.position(0, samples.first);
  const Sweep whole{.axes = {{.size = samples.count, .stride = 1, .period = samples.count}},
                    .complex_output = true};
  sweep_on_cpu({whole, precision, 1, 1, source, {values}});
}

std::uint64_t count_non_finite_on_cpu(const Source& source, Count samples, Count channels) {
  const Sweep whole{.axes = {{.size = samples, .stride = 1, .period = samples}}};
  std::uint64_t count = 0;
  for (Count channel = 0; channel < channels; ++channel) {
    for_each_stored_tile(whole, source, 0, channel,
                         [&](const Tile<double>& /*tile*/, Count scrubbed) { count += scrubbed; });
  }
  return count;
}

}  // namespace spectrad
