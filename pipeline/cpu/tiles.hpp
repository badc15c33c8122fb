// Reads the frames of any source on the CPU, in tiles that stay in the first-level cache. Sweeps
// and inspections are built on it.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "pipeline/cpu/packed.hpp"
#include "pipeline/device/sweep_call.hpp"

namespace spectrad {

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
  Count source_index = 0;  // Of its first sample.
  Count source_step = 1;   // In samples.
};

template <class Visit>
void for_each_stretch(const Sweep& sweep, const Source& source, Count frame, Count channel,
                      Visit visit) {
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
    stretch.source_index = source.index(position, channel);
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
void read_numbers(const std::byte* data, const Stretch& stretch, Tile<Real>& tile) {
  const std::byte* __restrict source =
      data + stretch.source_index * (tile.complex ? 2 : 1) * sizeof(Stored);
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
  if constexpr (std::is_same_v<Stored, Code>) {
    unpack_codes(source, {stretch.source_index, stretch.count}, stretch.source_step,
                 tile.values.data());
  } else if (sizeof(Stored) > 1 && source.format.big_endian) {
    read_numbers<Stored, (sizeof(Stored) > 1)>(source.data, stretch, tile);
  } else {
    read_numbers<Stored, false>(source.data, stretch, tile);
  }
  return source.scrub ? scrub(tile) : 0;
}

// Reads a frame as it is stored, in double.
template <class Visit>
void for_each_stored_tile(const Sweep& sweep, const Source& source, Count frame, Count channel,
                          Visit visit) {
  Tile<double> tile;
  for_each_stretch(sweep, source, frame, channel, [&](const Stretch& stretch) {
    with_stored_type(source, [&]<class Stored>(Stored /*type*/) {
      visit(tile, read_tile<Stored>(source, stretch, tile));
    });
  });
}

}  // namespace spectrad
