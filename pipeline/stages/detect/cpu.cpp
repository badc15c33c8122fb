// `detect` on the CPU: estimates the noise of each stretch, and marks the bins above its threshold.
#include <algorithm>
#include <array>
#include <cmath>

#include "pipeline/stages/detect/mark_call.hpp"

namespace spectrad::stages {
namespace {

template <class Real>
double median_for(const Stretches& stretches, Count stretch, const Real* values) {
  const auto [count, stride] = stretches.reference;
  if (count == 0) return 0;
  std::array<Real, Stretches::most_cells> cells;
  const Count first = stretches.first_cell(stretch);
  for (Count cell = 0; cell < count; ++cell) {
    const Real value = values[stretches.element(first + cell * stride)];
    cells[cell] = std::isnan(value) ? std::numeric_limits<Real>::infinity() : value;
  }
  std::nth_element(cells.begin(), cells.begin() + count / 2, cells.begin() + count);
  return cells[count / 2];
}

template <class Real>
void mark_row(const MarkCall& call, Count row) {
  const Stretches& stretches = call.stretches;
  const Real* values = reinterpret_cast<const Real*>(call.values) + row * stretches.bins;
  std::byte* marks = call.marks + row * stretches.mark_bytes();
  auto* hits = reinterpret_cast<std::uint32_t*>(marks + stretches.hits_offset());
  for (Count stretch = 0; stretch < stretches.count(); ++stretch) {
    const double median = median_for(stretches, stretch, values);
    reinterpret_cast<double*>(marks)[stretch] = call.levels.noise(median);
    const double threshold = call.levels.threshold(median);
    const Count end = std::min(stretches.bins, (stretch + 1) * stretches.length);
    for (Count first = stretch * stretches.length; first < end; first += Stretches::word_bits) {
      std::uint32_t word = 0;
      for (Count bit = 0; bit < std::min(Stretches::word_bits, end - first); ++bit)
        word |= (values[stretches.element(first + bit)] > threshold ? 1U : 0U) << bit;
      hits[first / Stretches::word_bits] = word & call.watched[first / Stretches::word_bits];
    }
  }
}

void mark_on_cpu(const RoutineCall& routine) {
  const MarkCall call(routine);
  const auto mark = routine.precision == Precision::single ? mark_row<float> : mark_row<double>;
  for (Count result = 0; result < call.results; ++result) {
    for (Count channel = 0; channel < call.channels; ++channel)
      mark(call, result * call.all_channels + channel);
  }
}

}  // namespace

void add_detect_cpu(RoutineKernels& kernels) {
  kernels["detect"] = mark_on_cpu;
}

}  // namespace spectrad::stages
