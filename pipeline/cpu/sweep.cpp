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

#include "pipeline/base/vectors.hpp"
#include "pipeline/cpu/tiles.hpp"
#include "pipeline/device/arithmetic.hpp"
#include "pipeline/device/rounding.hpp"

namespace spectrad {
namespace {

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

// Replaces each complex value with a real function of its two parts.
template <class Real, class Function>
void map_to_real(Tile<Real>& tile, Function function) {
  for (Count index = 0, count = tile.count; index < count; ++index)
    tile.values[index] = function(tile.values[2 * index], tile.values[2 * index + 1]);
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

// `first` numbers the tile's first element, and the next is `step` on.
template <class Real>
void round_tile(const Operation& operation, SampleIndex sample, Count channel, Count first,
                Count step, RangeFaults& faults, Tile<Real>& tile) {
  const int parts = tile.complex ? 2 : 1;
  const auto gain = static_cast<Real>(operation.factor);
  map_reals(tile, [gain](Real value) { return value * gain; });
  for (Count index = 0; operation.kind == Operation::Kind::dither_and_round && index < tile.count;
       ++index) {
    const Dither dither(sample, channel, first + index * step);
    for (int part = 0; part < parts; ++part)
      tile.values[index * parts + part] += dither.of_part(part);
  }
  int clipped = 0;
  map_reals(tile, [&, limit = static_cast<Real>(operation.offset)](Real value) {
    return rounded_within(value, limit, clipped);
  });
  faults.clipped += clipped;
}

template <class Real>
void apply(int index, const SweepCall& call, Count frame, Count channel, const Stretch& stretch,
           Tile<Real>& tile) {
  const Operation& operation = call.sweep.operations[index];
  const auto factor = static_cast<Real>(operation.factor);
  const TableView& view = operation.table;
  Count first = channel * view.channel_stride;
  for (int axis = 0; axis < call.sweep.rank; ++axis)
    first += stretch.place[axis] * view.strides[axis];
  switch (operation.kind) {
    case Operation::Kind::round:
    case Operation::Kind::dither_and_round:
      return round_tile(operation, call.first_sample + frame * call.frame_samples,
                        call.first_channel + channel, view.first + first,
                        view.strides[call.sweep.rank - 1], *call.faults, tile);
    case Operation::Kind::multiply:
    case Operation::Kind::subtract: {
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
    case Operation::Kind::power:
      if (!tile.complex)
        return map_reals(tile, [](Real value) { return power_of<Real>(value, 0); });
      return map_to_real(tile, [](Real x, Real y) { return power_of(x, y); });
    case Operation::Kind::magnitude:
      if (!tile.complex) return map_reals(tile, [](Real value) { return std::abs(value); });
      return map_to_real(tile, [](Real x, Real y) { return magnitude_of(x, y); });
    case Operation::Kind::decibels:
      call.faults->negatives += std::count_if(tile.values.begin(), tile.values.begin() + tile.count,
                                              [](Real value) { return value < 0; });
      return map_reals(tile, [factor, offset = static_cast<Real>(operation.offset)](Real value) {
        return decibels_of(value, factor, offset);
      });
  }
}

template <class Real>
void store(const SweepCall& call, Count first_real, const Tile<Real>& tile) {
  const std::span<const Real> values(tile.values.data(), tile.reals());
  if (call.target.reduction != Reduction::none) {
    return fold_into(call.target.reduction, values,
                     reinterpret_cast<double*>(call.target.data) +
                         first_real * sums_per_value(call.target.reduction));
  }
  if (call.target.integer_bytes > 0) {
    for (Count index = 0; index < tile.reals(); ++index)
      store_integer(call, first_real + index, values[index]);
    return;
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

Offsets stored_mean(const SweepCall& call, Count frame, Count channel) {
  if (call.knows_mean) return {call.mean[0], call.mean[1]};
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
Loader<Real> loader_for(const Source& source) {
  Loader<Real> load_tile = nullptr;
  with_stored_type(source, [&]<class Stored>(Stored /*type*/) { load_tile = load<Stored, Real>; });
  return load_tile;
}

// `stretch` is that of channel 0.
template <class Real>
void load_pair(const Source& source, Loader<Real> load_tile, Pair pair, const Stretch& stretch,
               Tile<Real>& tile) {
  Tile<Real> other;
  for (const auto& [channel, values] : {std::pair(pair.first, &tile), {pair.second, &other}}) {
    Stretch own = stretch;
    own.source_index += channel * source.channel_stride;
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
  for_each_stretch(sweep, source, frame, sweep.crosses ? 0 : channel, [&](const Stretch& stretch) {
    sweep.crosses ? load_pair(source, load_tile, call.pair_for(channel), stretch, tile)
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
  const Loader<Real> load_tile = loader_for<Real>(source);
  for (Count frame = 0; frame < call.frames; ++frame) {
    for (Count channel = 0; channel < call.channels; ++channel) {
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

void find_means_on_cpu(const SweepCall& call) {
  for (Count row = 0; row < call.frames * call.channels; ++row)
    std::ranges::copy(stored_mean(call, row / call.channels, row % call.channels),
                      call.totals + 2 * row);
}

void fold_on_cpu(const FoldCall& call) {
  const auto fold_as = [&call]<class Real>(const Real* values) {
    for (const FoldPiece& piece : std::span(call.pieces, call.piece_count)) {
      clear_sums(piece.folding, std::span(piece.sums, piece.cleared));
      for (Count frame = 0; frame < piece.frames.count; ++frame) {
        const std::span row(values + (piece.frames.first + frame) * call.reals, call.reals);
        piece.folding.for_each_run(call.reals, [&](Range run, Reduction reduction) {
          const Count first = frame / piece.sum_frames * call.reals + run.first;
          fold_into(reduction, row.subspan(run.first, run.count),
                    piece.sums + first * sums_per_value(reduction));
        });
      }
    }
  };
  if (call.precision == Precision::single)
    return fold_as(reinterpret_cast<const float*>(call.values));
  fold_as(reinterpret_cast<const double*>(call.values));
}

template <class Real>
void read_on_cpu(const Source& source, Count frame, Count channel, Range elements, bool as_complex,
                 Real* values) {
  const Loader<Real> load_tile = loader_for<Real>(source);
  const Sweep row{.axes = {{elements.count, 1, elements.first, elements.end()}}};
  Tile<Real> tile;
  for_each_stretch(row, source, frame, channel, [&](const Stretch& stretch) {
    load_tile(source, stretch, {source.offset, source.offset}, source.gain_of(channel), tile);
    if (as_complex) make_complex(tile);
    values = std::copy_n(tile.values.data(), tile.reals(), values);
  });
}

template void read_on_cpu(const Source&, Count, Count, Range, bool, float*);
template void read_on_cpu(const Source&, Count, Count, Range, bool, double*);

}  // namespace spectrad
