#include "pipeline/cpu/primitives.hpp"

#include <algorithm>
#include <array>

#include "pipeline/base/vectors.hpp"
#include "pipeline/cpu/each_index.hpp"
#include "pipeline/cpu/sweep.hpp"
#include "pipeline/device/weighing.hpp"
#include "pipeline/graph/primitives.hpp"

namespace spectrad {
namespace {

// So many sums are made side by side, in double, and stay in the first-level cache.
constexpr Count sums_at_once = 512;

template <class Real>
SPECTRAD_VECTORISED void sum_terms(const RoutineCall& call) {
  const auto along = call.arguments<SumAlong>();
  const Count terms = along.terms;
  const Count inner = along.inner * (call.source.format.complex ? 2 : 1);
  const bool skips_nans = call.routine->nans_are_missing;
  const Count reals = call.frames * call.output_channels * call.output_elements *
                      (call.source.format.complex ? 2 : 1);
  std::array<double, sums_at_once> sums;
  std::array<double, sums_at_once> counted;
  for (Count row = 0; row < reals; row += inner) {
    for (Count first = 0; first < inner; first += sums_at_once) {
      const Count count = std::min(sums_at_once, inner - first);
      const Real* values = call.input<Real>() + row * terms + first;
      std::fill_n(sums.begin(), count, 0);
      std::fill_n(counted.begin(), count, 0);
      for (Count term = 0; term < terms; ++term, values += inner) {
        for (Count index = 0; index < count; ++index) {
          const bool is_missing = skips_nans && std::isnan(values[index]);
          sums[index] += is_missing ? 0 : values[index];
          counted[index] += is_missing ? 0 : 1;
        }
      }
      Real* output = reinterpret_cast<Real*>(call.output) + row + first;
      for (Count index = 0; index < count; ++index)
        output[index] = static_cast<Real>(along.result(sums[index], counted[index]));
    }
  }
}

template <class Real>
void copy_rows(const RoutineCall& call) {
  const auto [channels, row_elements, rows] = call.arguments<GatherRows>();
  auto* output = reinterpret_cast<Real*>(call.output);
  for (Count frame = 0; frame < call.frames; ++frame) {
    for (Count group = 0; group < call.channels; group += channels.inputs) {
      for (const Count row : std::span(call.table<std::uint32_t>(0), rows)) {
        const Count element = row * row_elements;
        read_on_cpu(call.source, frame, group + element / call.elements,
                    {element % call.elements, row_elements}, false, output);
        output += row_elements * (call.source.format.complex ? 2 : 1);
      }
    }
  }
}

// Adds one channel's products to the sums. `stride` is 0 if all its values have the same weight.
template <class Real, int value_parts, int weight_parts>
SPECTRAD_VECTORISED void add_products(const Real* values, const Real* weights, Count stride,
                                      Count count, double* sums) {
  constexpr int parts = std::max(value_parts, weight_parts);
  for (Count index = 0; index < count; ++index) {
    const Real* value = values + index * value_parts;
    const Real* weight = weights + index * stride * weight_parts;
    const Real value_imaginary = value_parts == 2 ? value[value_parts - 1] : 0;
    const Real weight_imaginary = weight_parts == 2 ? weight[weight_parts - 1] : 0;
    sums[parts * index] += value[0] * weight[0] - value_imaginary * weight_imaginary;
    if constexpr (parts == 2)
      sums[2 * index + 1] += value[0] * weight_imaginary + value_imaginary * weight[0];
  }
}

template <class Real>
void multiply_by_matrix(const RoutineCall& call) {
  const auto [bins, weight_parts] = call.arguments<MatrixProduct>();
  const Count value_parts = call.source.format.complex ? 2 : 1;
  const Count parts = std::max(value_parts, weight_parts);
  const auto add = value_parts == 2
                       ? (weight_parts == 2 ? add_products<Real, 2, 2> : add_products<Real, 2, 1>)
                       : (weight_parts == 2 ? add_products<Real, 1, 2> : add_products<Real, 1, 1>);
  std::array<double, 2 * sums_at_once> sums;
  auto* output = reinterpret_cast<Real*>(call.output);
  for (Count row = 0; row < call.frames * call.output_channels; ++row) {
    const Real* values = call.input<Real>() +
                         row / call.output_channels * call.channels * call.elements * value_parts;
    const Real* weights =
        call.table<Real>(0) + row % call.output_channels * call.channels * bins * weight_parts;
    for (Count first = 0; first < call.elements;) {
      const Count bin = first % bins;
      const Count count = std::min(sums_at_once, bins > 1 ? bins - bin : call.elements - first);
      std::fill_n(sums.begin(), count * parts, 0);
      for (Count channel = 0; channel < call.channels; ++channel) {
        add(values + (channel * call.elements + first) * value_parts,
            weights + (channel * bins + bin) * weight_parts, bins > 1 ? 1 : 0, count, sums.data());
      }
      output = std::copy_n(sums.begin(), count * parts, output);
      first += count;
    }
  }
}

// A few arrays at a time, so that each line of the output is written whole.
template <class Real>
void make_series(const RoutineCall& call) {
  constexpr Count rows = 16;
  constexpr Count columns = 256;
  const Count values = call.routine->filter.step;
  const Count length = call.output_elements;
  std::array<std::array<Real, columns>, rows> tile;
  for (Count corner = 0; corner < call.channels * divide_up(length, rows); ++corner) {
    const Count channel = corner % call.channels;
    const Count time = corner / call.channels * rows;
    const Count height = std::min(rows, length - time);
    for (Count first = 0; first < values; first += columns) {
      const Count width = std::min(columns, values - first);
      for (Count row = 0; row < height; ++row)
        read_on_cpu(call.source, 0, channel, {(time + row) * values + first, width}, false,
                    tile[row].data());
      Real* output =
          reinterpret_cast<Real*>(call.output) + (channel * values + first) * length + time;
      for (Count column = 0; column < width; ++column) {
        for (Count row = 0; row < height; ++row) output[column * length + row] = tile[row][column];
      }
    }
  }
}

}  // namespace

RoutineKernels cpu_primitives() {
  RoutineKernels kernels = weighing::kernels<OnCpu>();
  kernels.insert(
      {{"sum_along", by_precision<sum_terms<float>, sum_terms<double>>},
       {"gather_rows", by_precision<copy_rows<float>, copy_rows<double>>},
       {"as_series", by_precision<make_series<float>, make_series<double>>},
       {"matrix_product", by_precision<multiply_by_matrix<float>, multiply_by_matrix<double>>}});
  return kernels;
}

}  // namespace spectrad
